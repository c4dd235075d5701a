/* Finds programs among a command's words and profd's libraries on disk, and sets variables. */
#include "stacks/runtimes/launch.h"

#include <fnmatch.h>
#include <unistd.h>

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
