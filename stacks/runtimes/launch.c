/* Finds programs among a command's words and profd's libraries on disk, and sets variables. */
#include "stacks/runtimes/launch.h"

#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include "stacks/target/procfs.h"

/* The command and its early children get pids among the next so many. */
#define COMING_PIDS 256

bool file_name_matches(const char *const *globs, const char *path)
{
	for (; path && globs && *globs; globs++)
		if (fnmatch(*globs, basename(path), 0) == 0)
			return true;
	return false;
}

bool is_wrapper_program(const char *word)
{
	static const char *const wrappers[] = {
		"env",	   "nice", "nohup",   "numactl", "setarch", "setsid",  "stdbuf",
		"taskset", "time", "timeout", "chrt",	 "ionice",  "unshare", NULL,
	};
	return file_name_matches(wrappers, word);
}

/* Where the installed libraries lie, seen from the installed program. */
static char *installed_folder(const char *program_folder)
{
	g_autofree char *prefix = g_strdup(program_folder);
	for (const char *rest = PROFD_BINDIR; rest; rest = strchr(rest + 1, '/')) {
		char *slash = strrchr(prefix, '/');
		if (slash)
			*slash = '\0';
	}
	if (g_path_is_absolute(PROFD_LIBDIR))
		return g_strdup(PROFD_LIBDIR);
	return g_strconcat(prefix, "/", PROFD_LIBDIR, NULL);
}

char *agent_library_path(const char *name, const char *build_folder, GError **error)
{
	g_autofree char *program = g_file_read_link("/proc/self/exe", error);
	if (!program)
		return NULL;
	g_autofree char *folder = g_path_get_dirname(program);
	g_autofree char *libraries = installed_folder(folder);
	g_autofree char *installed = g_build_filename(libraries, name, NULL);
	g_autofree char *relative = g_build_filename("..", build_folder, name, NULL);
	g_autofree char *built = g_canonicalize_filename(relative, folder);
	if (access(installed, R_OK) == 0)
		return g_steal_pointer(&installed);
	if (access(built, R_OK) == 0)
		return g_steal_pointer(&built);
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOENT,
		    "cannot find %s.\nInstall all of profd with `meson install`, or run it from "
		    "its build folder.",
		    installed);
	return NULL;
}

int launch_find_program(const struct launch *launch, const char *const *globs)
{
	for (int i = 0; launch->words[i]; i++) {
		const char *word = launch->words[i];
		bool is_setting = strchr(word, '=');
		if (!is_setting && file_name_matches(globs, word))
			return i;
		/* A wrapper's option may change the folder, the root or the environment. */
		if (*word == '-' || g_str_has_prefix(word, "PATH=") ||
		    !(is_wrapper_program(word) || (i && (is_setting || g_ascii_isdigit(*word)))))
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

void launch_set(struct launch *launch, const char *variable, const char *value)
{
	launch->environment = g_environ_setenv(launch->environment, variable, value, TRUE);
}

void launch_prepend(struct launch *launch, const char *variable, const char *value,
		    const char *separator)
{
	const char *present = g_environ_getenv(launch->environment, variable);
	g_autofree char *joined =
		g_strjoin(separator, value, present && *present ? present : NULL, NULL);
	launch_set(launch, variable, joined);
}

char *perf_map_obstacle(void)
{
	if (access("/tmp", W_OK) != 0)
		return g_strdup("/tmp cannot be written");
	pid_t last = procfs_last_pid();
	for (pid_t pid = last + 1; pid <= last + COMING_PIDS; pid++) {
		g_autofree char *path = g_strdup_printf("/tmp/perf-%d.map", pid);
		struct stat file;
		if (lstat(path, &file) == 0 && file.st_uid != geteuid() && !procfs_live_thread(pid))
			return g_strdup_printf("another user's %s is in the way (run it again, or "
					       "have that file removed)",
					       path);
	}
	return NULL;
}
