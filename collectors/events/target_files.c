/* Looks through the target's own files first, and opens paths under its root folder. */
#include "collectors/events/target_files.h"

#include <fcntl.h>
#include <string.h>

#include "base/descriptor.h"
#include "collectors/events/libraries.h"
#include "stacks/target/image/mapped_file.h"
#include "stacks/target/image/safe_open.h"
#include "stacks/target/procfs.h"

static void file_free(void *data)
{
	struct target_file *file = data;
	elf_file_unref(file->elf);
	descriptor_close(&file->root);
	g_free(file->path);
	g_free(file);
}

/* Takes @elf, which may be NULL. */
static void add_file(GPtrArray *files, struct elf_file *elf, const char *path, int root)
{
	for (guint i = 0; elf && i < files->len; i++) {
		const struct stat *known = &((struct target_file *)files->pdata[i])->elf->status;
		if (known->st_dev == elf->status.st_dev && known->st_ino == elf->status.st_ino)
			g_clear_pointer(&elf, elf_file_unref);
	}
	if (!elf)
		return;
	struct target_file file = { elf, g_strdup(path),
				    root < 0 ? OWN_ROOT : fcntl(root, F_DUPFD_CLOEXEC, 0) };
	g_ptr_array_add(files, g_memdup2(&file, sizeof(file)));
}

static void add_path(GPtrArray *files, int root, const char *path)
{
	add_file(files, elf_file_open(root, path), path, root);
}

static bool is_named(const char *path, const char *name)
{
	return !name ||
	       (strchr(name, '/') ? g_str_equal(path, name) : library_has_name(path, name));
}

static int open_root(pid_t tid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/root", tid);
	return open(path, O_PATH | O_CLOEXEC);
}

static void add_mapped(GPtrArray *files, pid_t pid, const char *name, GHashTable *seen)
{
	pid_t tid = procfs_live_thread(pid);
	g_autofree char *maps = procfs_read(NULL, "%d/maps", tid);
	auto_close int root = open_root(tid);
	for (struct maps_reader reader = { .rest = maps }; maps_reader_next(&reader);) {
		const struct mapped_file *mapped = &reader.file;
		if (!mapped->path || mapped->path[0] != '/' || !is_named(mapped->path, name) ||
		    !g_hash_table_add(seen, g_strdup_printf("%jx %jx", (uintmax_t)mapped->device,
							    (uintmax_t)mapped->inode)))
			continue;
		struct file_holder holder = { tid, NULL, root, reader.file_offset, 0 };
		const char *problem;
		auto_close int archive = -1;
		add_file(files, mapped_file_open(mapped, &holder, &problem, &archive), mapped->path,
			 root);
	}
}

static void add_linked(GPtrArray *files, const struct probe_target *target, const char *name)
{
	g_autofree char *program = g_find_program_in_path(target->command);
	g_autoptr(GPtrArray) paths =
		libraries_of_program(program ?: target->command, target->environment);
	g_autofree char *typed = g_path_get_basename(target->command);
	for (guint i = 0; i < paths->len; i++)
		if (is_named(paths->pdata[i], name) || (i == 0 && g_str_equal(typed, name)))
			add_path(files, OWN_ROOT, paths->pdata[i]);
}

/* For a file that the target may load or run later. */
static void add_unmapped(GPtrArray *files, int root, const char *name)
{
	if (strchr(name, '/')) {
		add_path(files, name[0] == '/' ? root : OWN_ROOT, name);
		return;
	}
	g_auto(GStrv) folders = g_strsplit(g_getenv("PATH") ?: "", ":", -1);
	for (char **folder = folders; *folder && !files->len; folder++) {
		g_autofree char *path = g_build_filename(*folder, name, NULL);
		add_path(files, root, path);
	}
	if (files->len)
		return;
	g_autoptr(GPtrArray) cached = libraries_in_cache(root, name);
	for (guint i = 0; i < cached->len; i++)
		add_path(files, root, cached->pdata[i]);
	if (!files->len)
		add_path(files, OWN_ROOT, name);
}

GPtrArray *target_files_find(const struct probe_target *target, const char *name)
{
	GPtrArray *files = g_ptr_array_new_with_free_func(file_free);
	auto_close int root = OWN_ROOT;
	if (target->command) {
		add_linked(files, target, name);
	} else {
		g_autoptr(GHashTable) seen =
			g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
		g_autoptr(GArray) pids = scope_list_processes(target->scope);
		for (guint i = 0; i < pids->len; i++)
			add_mapped(files, g_array_index(pids, pid_t, i), name, seen);
		if (pids->len && target->scope->kind != SCOPE_ALL)
			root = open_root(procfs_live_thread(g_array_index(pids, pid_t, 0)));
	}
	if (name && !files->len)
		add_unmapped(files, root, name);
	/* A container's file, by its path on the host. */
	if (name && name[0] == '/' && !files->len)
		add_path(files, OWN_ROOT, name);
	return files;
}
