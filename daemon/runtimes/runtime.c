/* The table of runtimes, and how each is recognised. */
#include "daemon/runtimes/runtime.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stacks/target/image/safe_open.h"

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

static void on_mapping(void *data, const struct mapped_file *file, uint64_t file_offset)
{
	int *found = data;
	if (*found < 0 && file->path)
		*found = runtime_of_file(file->path);
}

int runtime_of_pid(pid_t pid)
{
	int found = -1;
	g_autofree char *maps = procfs_read(NULL, "%d/maps", pid);
	if (maps)
		procfs_parse_maps(maps, on_mapping, &found);
	return found;
}

bool runtime_set_has(runtime_set set, const struct runtime *runtime)
{
	for (int i = 0; runtimes[i]; i++)
		if (runtimes[i] == runtime)
			return set >> i & 1;
	return false;
}

bool runtimes_leave_files(runtime_set set)
{
	for (int i = 0; runtimes[i]; i++)
		if (set >> i & 1 && runtimes[i]->is_map_ours)
			return true;
	return false;
}

bool runtime_needs_hint(const struct jit_process *jit)
{
	return !jit->process->is_forked && !jit_process_has_source(jit);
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

int launch_find_program(const struct launch *launch, const char *const *globs)
{
	for (int i = 0; launch->words[i]; i++) {
		const char *word = launch->words[i];
		bool is_setting = strchr(word, '=');
		if (!is_setting && matches(globs, word))
			return i;
		/* A wrapper's option may change the folder, the root or the environment. */
		if (*word == '-' || g_str_has_prefix(word, "PATH=") ||
		    !(runtime_is_wrapper(word) || (i && (is_setting || g_ascii_isdigit(*word)))))
			break;
	}
	return -1;
}

bool launch_probe(const struct launch *launch, const char *const *words,
		  const char *const *settings)
{
	g_auto(GStrv) environment = g_strdupv(launch->environment);
	for (; *settings; settings++) {
		g_auto(GStrv) parts = g_strsplit(*settings, "=", 2);
		environment = g_environ_setenv(environment, parts[0], parts[1], TRUE);
	}
	int status;
	return !g_spawn_sync(NULL, (char **)words, environment,
			     G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL |
				     G_SPAWN_STDERR_TO_DEV_NULL,
			     NULL, NULL, NULL, NULL, &status, NULL) ||
	       status == 0;
}

void launch_add_options(struct launch *launch, const char *variable, const char *words)
{
	const char *present = g_environ_getenv(launch->environment, variable);
	g_autofree char *joined = g_strjoin(" ", words, present && *present ? present : NULL, NULL);
	launch->environment = g_environ_setenv(launch->environment, variable, joined, TRUE);
}
