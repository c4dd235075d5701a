/* The table of runtimes, and how each is recognised. */
#include "daemon/runtimes/runtime.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

#include "collectors/image/safe_open.h"
#include "collectors/process/root_folder.h"

/* As much of a script as the kernel reads for its first line. */
#define LONGEST_SHEBANG 256

const struct runtime *const runtimes[] = {
	&dotnet_runtime, &java_runtime, &mono_runtime, &node_runtime, NULL,
};

static bool matches(const char *const *globs, const char *path)
{
	const char *slash = strrchr(path, '/');
	for (; globs && *globs; globs++)
		if (fnmatch(*globs, slash ? slash + 1 : path, 0) == 0)
			return true;
	return false;
}

static int runtime_of_file(const char *path)
{
	for (int i = 0; runtimes[i]; i++)
		if (matches(runtimes[i]->programs, path) || matches(runtimes[i]->libraries, path))
			return i;
	return -1;
}

int runtime_of_process(const struct process *process)
{
	int found = -1;
	for (guint i = 0; found < 0 && i < process->space.mappings->len; i++) {
		const char *path =
			g_array_index(process->space.mappings, struct mapping, i).file.path;
		found = path ? runtime_of_file(path) : -1;
	}
	return found;
}

bool runtime_needs_hint(const struct jit_process *jit)
{
	return !jit->process->is_forked && !jit_process_has_source(jit);
}

void runtime_remove_file(const struct prepared_process *prepared, const char *folder,
			 const char *name)
{
	int place = g_path_is_absolute(folder)
			    ? open_place(root_folder_descriptor(prepared->process->root), folder)
			    : openat(prepared->command_folder, folder, O_PATH | O_CLOEXEC);
	if (place < 0)
		return;
	unlinkat(place, name, 0);
	close(place);
}

static runtime_set runtimes_of_file(const char *path)
{
	int index = runtime_of_file(path);
	return index < 0 ? 0 : 1u << index;
}

static runtime_set runtimes_of_script(const char *path)
{
	char line[LONGEST_SHEBANG] = "";
	int file = open_regular_file(OWN_ROOT, path);
	if (file < 0)
		return 0;
	bool is_script = read(file, line, sizeof(line) - 1) > 0 && g_str_has_prefix(line, "#!");
	close(file);
	line[strcspn(line, "\r\n")] = '\0';
	g_auto(GStrv) words = g_strsplit_set(is_script ? line + 2 : "", " \t", -1);
	runtime_set set = 0;
	for (char **word = words; *word; word++)
		set |= runtimes_of_file(*word);
	return set;
}

static runtime_set runtimes_of_program(const char *word)
{
	g_autofree char *path = g_find_program_in_path(word);
	g_autofree char *real = path ? realpath(path, NULL) : NULL;
	if (!real)
		return 0;
	runtime_set set =
		runtimes_of_file(word) | runtimes_of_file(real) | runtimes_of_script(real);
	for (int i = 0; runtimes[i]; i++)
		if (runtimes[i]->is_launcher && runtimes[i]->is_launcher(real))
			set |= 1u << i;
	return set;
}

bool runtime_is_wrapper(const char *word)
{
	static const char *const wrappers[] = {
		"env",	   "nice", "nohup",   "numactl", "setarch", "setsid",  "stdbuf",
		"taskset", "time", "timeout", "chrt",	 "ionice",  "unshare", NULL,
	};
	return matches(wrappers, word);
}

runtime_set runtimes_of_command(char **words)
{
	runtime_set set = runtimes_of_program(words[0]);
	for (char **word = words + 1; !set && runtime_is_wrapper(words[0]) && *word; word++)
		set = runtimes_of_program(*word);
	return set;
}

void launch_add_options(struct launch *launch, const char *variable, const char *words)
{
	const char *present = g_environ_getenv(launch->environment, variable);
	g_autofree char *joined = g_strjoin(" ", words, present && *present ? present : NULL, NULL);
	launch->environment = g_environ_setenv(launch->environment, variable, joined, TRUE);
}
