/* Follows DT_NEEDED through the run paths, LD_LIBRARY_PATH, ld.so.cache and the usual folders. */
#include "collectors/events/libraries.h"

#include <stdlib.h>
#include <string.h>

#include "base/descriptor.h"
#include "stacks/target/image/safe_open.h"

#define CACHE_MAGIC "glibc-ld.so.cache1.1"
#define CACHE_HEADER_SIZE 48
#define MOST_LIBRARIES 1024
#define LONGEST_SCRIPT_LINE 256
#define USUAL_FOLDERS "/lib64:/usr/lib64:/lib:/usr/lib:/usr/local/lib"

struct cache_entry {
	uint32_t flags, name, path, system_version;
	uint64_t capabilities;
};

static bool has_stem(const char *base, const char *name)
{
	if (!g_str_has_prefix(base, name))
		return false;
	const char *rest = base + strlen(name);
	return !*rest || (*rest == '.' && (strstr(base, ".so") || g_ascii_isdigit(rest[1]))) ||
	       (*rest == '-' && g_ascii_isdigit(rest[1]));
}

bool library_has_name(const char *path, const char *name)
{
	const char *base = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
	return has_stem(base, name) || (g_str_has_prefix(base, "lib") && has_stem(base + 3, name));
}

GPtrArray *libraries_in_cache(int root, const char *name)
{
	GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
	auto_close int file = open_regular_file(root, "/etc/ld.so.cache");
	g_auto(file_view) view = { 0 };
	struct stat status;
	if (file < 0 || fstat(file, &status) != 0 || !file_view_map(&view, file, 0, status.st_size))
		return paths;
	/* An older table may come first. Offsets count from the newer one's start. */
	const char *cache = memmem(view.bytes, view.size, CACHE_MAGIC, strlen(CACHE_MAGIC));
	size_t size = cache ? view.size - (cache - (const char *)view.bytes) : 0;
	if (size < CACHE_HEADER_SIZE)
		return paths;
	uint32_t count;
	struct cache_entry entry;
	memcpy(&count, cache + strlen(CACHE_MAGIC), sizeof(count));
	count = MIN(count, (size - CACHE_HEADER_SIZE) / sizeof(entry));
	for (uint32_t i = 0; i < count && paths->len < MOST_LIBRARIES; i++) {
		memcpy(&entry, cache + CACHE_HEADER_SIZE + i * sizeof(entry), sizeof(entry));
		if (entry.path < size && strnlen(cache + entry.path, PATH_MAX) < PATH_MAX &&
		    library_has_name(cache + entry.path, name))
			g_ptr_array_add(paths, g_strdup(cache + entry.path));
	}
	return paths;
}

/* Of strings: those of the dynamic section's entries with @tag. */
static GPtrArray *dynamic_strings(const struct elf_file *file, int64_t tag)
{
	GPtrArray *found = g_ptr_array_new_with_free_func(g_free);
	const Elf64_Shdr *section = elf_file_section_of_type(file, SHT_DYNAMIC);
	g_auto(file_view) entries = { 0 }, strings = { 0 };
	if (!elf_file_view_section(file, section, &entries) ||
	    !elf_file_view_section(file, elf_file_section_at(file, section->sh_link), &strings))
		return found;
	Elf64_Dyn entry;
	for (size_t at = 0; at + sizeof(entry) <= entries.size; at += sizeof(entry)) {
		memcpy(&entry, entries.bytes + at, sizeof(entry));
		if (entry.d_tag == tag && entry.d_un.d_val < strings.size &&
		    found->len < MOST_LIBRARIES)
			g_ptr_array_add(found,
					g_strndup((char *)strings.bytes + entry.d_un.d_val,
						  MIN(PATH_MAX, strings.size - entry.d_un.d_val)));
	}
	return found;
}

static void append_run_path(GString *folders, const struct elf_file *file, const char *path,
			    int64_t tag)
{
	g_autoptr(GPtrArray) lists = dynamic_strings(file, tag);
	g_autofree char *origin = g_path_get_dirname(path);
	if (!lists->len)
		return;
	g_string_append_printf(folders, "%s:", (char *)lists->pdata[0]);
	g_string_replace(folders, "${ORIGIN}", origin, 0);
	g_string_replace(folders, "$ORIGIN", origin, 0);
}

static bool add_path(GPtrArray *paths, const char *path)
{
	g_autoptr(elf_file) file = elf_file_open(OWN_ROOT, path);
	g_autofree char *real = file ? realpath(path, NULL) : NULL;
	if (real && paths->len < MOST_LIBRARIES &&
	    !g_ptr_array_find_with_equal_func(paths, real, g_str_equal, NULL))
		g_ptr_array_add(paths, g_steal_pointer(&real));
	return file != NULL;
}

static bool add_from_folders(GPtrArray *paths, const char *list, const char *name)
{
	g_auto(GStrv) folders = g_strsplit(list, ":", -1);
	for (char **folder = folders; *folder; folder++) {
		g_autofree char *path = g_build_filename(*folder, name, NULL);
		if (**folder && add_path(paths, path))
			return true;
	}
	return false;
}

static void add_library(GPtrArray *paths, const char *folders, const char *name)
{
	if (strchr(name, '/') ? add_path(paths, name) : add_from_folders(paths, folders, name))
		return;
	g_autoptr(GPtrArray) cached = libraries_in_cache(OWN_ROOT, name);
	for (guint i = 0; i < cached->len; i++)
		if (g_str_has_suffix(cached->pdata[i], name) && add_path(paths, cached->pdata[i]))
			return;
	add_from_folders(paths, USUAL_FOLDERS, name);
}

/* Also sees through `#!/usr/bin/env NAME`. NULL for what is no script. */
static char *find_interpreter(const char *program)
{
	auto_close int file = open_regular_file(OWN_ROOT, program);
	char line[LONGEST_SCRIPT_LINE] = "";
	if (read(file, line, sizeof(line) - 1) < 2 || !g_str_has_prefix(line, "#!"))
		return NULL;
	line[strcspn(line, "\r\n")] = '\0';
	g_auto(GStrv) words = g_strsplit_set(line + 2, " \t", -1);
	for (char **word = words; *word; word++)
		if (**word && **word != '-' && !strchr(*word, '=') &&
		    !g_str_has_suffix(*word, "/env"))
			return g_find_program_in_path(*word);
	return NULL;
}

GPtrArray *libraries_of_program(const char *program, char **environment)
{
	GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *interpreter = find_interpreter(program);
	add_path(paths, interpreter ?: program);
	/* The program's DT_RPATH holds for its libraries too. */
	g_autoptr(GString) inherited = g_string_new(NULL);
	for (guint i = 0; i < paths->len; i++) {
		g_autoptr(elf_file) file = elf_file_open(OWN_ROOT, paths->pdata[i]);
		if (!file)
			continue;
		g_autoptr(GString) folders = g_string_new(NULL);
		append_run_path(i ? folders : inherited, file, paths->pdata[i], DT_RPATH);
		g_string_append_printf(folders, "%s%s:", inherited->str,
				       g_environ_getenv(environment, "LD_LIBRARY_PATH") ?: "");
		append_run_path(folders, file, paths->pdata[i], DT_RUNPATH);
		g_autoptr(GPtrArray) needed = dynamic_strings(file, DT_NEEDED);
		for (guint n = 0; n < needed->len; n++)
			add_library(paths, folders->str, needed->pdata[n]);
	}
	return paths;
}
