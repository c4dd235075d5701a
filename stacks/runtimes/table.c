/* Tells runtimes by the names of their files. */
#include "stacks/runtimes/table.h"

#include <stdlib.h>

#include "base/descriptor.h"
#include "stacks/target/image/safe_open.h"

/* As much of a script as the kernel reads for its first line. */
#define LONGEST_SHEBANG 256

const struct runtime *const runtimes[] = {
	&dotnet_runtime, &go_runtime, &hotspot_runtime, &mono_runtime, &python_runtime,
	&v8_runtime,	 NULL,
};

static bool has_file(const struct runtime *runtime, const char *path)
{
	return file_name_matches(runtime->programs, path) ||
	       file_name_matches(runtime->libraries, path);
}

static const struct runtime *runtime_of_file(const char *path)
{
	for (int i = 0; runtimes[i]; i++)
		if (has_file(runtimes[i], path))
			return runtimes[i];
	return NULL;
}

const struct runtime *runtime_of_process(const struct process *process)
{
	const struct runtime *found = NULL;
	for (guint i = 0; !found && i < process->space.mappings->len; i++)
		found = runtime_of_file(address_space_at(&process->space, i)->file.path);
	return found;
}

const struct runtime_unwinder *runtime_unwinder_of(struct image *image)
{
	const struct runtime_unwinder *found = NULL;
	for (int i = 0; !found && runtimes[i]; i++)
		found = runtimes[i]->unwinder_of ? runtimes[i]->unwinder_of(image) : NULL;
	return found;
}

bool runtime_detect(struct image *image, struct runtime_file *file)
{
	for (int i = 0; runtimes[i]; i++) {
		file->name = runtimes[i]->name;
		file->reader = runtimes[i]->reader;
		if (file->reader && file->reader->detect(image, file))
			return true;
	}
	return false;
}

const struct managed_reader *runtime_reader_of_name(const char *path)
{
	for (int i = 0; path && runtimes[i]; i++)
		if (file_name_matches(runtimes[i]->usual_files, path))
			return runtimes[i]->reader;
	return NULL;
}

const struct managed_reader *runtime_reader(enum runtime_kind kind)
{
	for (int i = 0; runtimes[i]; i++)
		if (runtimes[i]->reader && runtimes[i]->reader->kind == kind)
			return runtimes[i]->reader;
	return NULL;
}

uint32_t runtimes_engines(runtime_set set)
{
	uint32_t engines = 0;
	for (int i = 0; runtimes[i]; i++)
		if (set >> i & 1 && runtimes[i]->reader && runtimes[i]->reader->engine)
			engines |= 1u << runtimes[i]->reader->kind;
	return engines;
}

/* The words of a script's first line; none for another file. */
static char **read_shebang(const char *path)
{
	char line[LONGEST_SHEBANG] = "";
	auto_close int file = open_regular_file(OWN_ROOT, path);
	bool is_script =
		file >= 0 && read(file, line, sizeof(line) - 1) > 0 && g_str_has_prefix(line, "#!");
	line[strcspn(line, "\r\n")] = '\0';
	return g_strsplit_set(is_script ? line + 2 : "", " \t", -1);
}

static runtime_set runtimes_of_program(const char *word)
{
	g_autofree char *path = g_find_program_in_path(word);
	g_autofree char *real = path ? realpath(path, NULL) : NULL;
	if (!real)
		return 0;
	g_auto(GStrv) shebang = read_shebang(real);
	runtime_set set = 0;
	for (int i = 0; runtimes[i]; i++) {
		const struct runtime *runtime = runtimes[i];
		bool is_its = has_file(runtime, word) || has_file(runtime, real) ||
			      (runtime->is_launcher && runtime->is_launcher(real));
		for (char **each = shebang; *each; each++)
			is_its |= has_file(runtime, *each);
		set |= (runtime_set)is_its << i;
	}
	return set;
}

runtime_set runtimes_of_command(char **words)
{
	runtime_set set = runtimes_of_program(words[0]);
	for (char **word = words + 1; !set && is_wrapper_program(words[0]) && *word; word++)
		set = runtimes_of_program(*word);
	return set;
}
