/* Finds the libraries for a target from profd's own path, and sets the variables. */
#include "daemon/runtimes/agent_environment.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "agent/abi/coreclr.h"
#include "agent/abi/preload.h"
#include "collectors/agent/announce_socket.h"
#include "collectors/agent/sandbox_watch.h"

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

static char **prepend(char **environment, const char *name, const char *value)
{
	const char *present = g_environ_getenv(environment, name);
	g_autofree char *joined = g_strjoin(":", value, present && *present ? present : NULL, NULL);
	return g_environ_setenv(environment, name, joined, TRUE);
}

/* Any command may start a .NET program. Some runtimes need the last semicolon. */
static char **add_dotnet_profiler(char **environment)
{
	static const char list[] = "CORECLR_NOTIFICATION_PROFILERS";
	g_autofree char *path = agent_library_path(CORECLR_LIBRARY, "agent", NULL);
	if (!path)
		return environment;
	g_autofree char *profilers = g_strconcat(path, "=" CORECLR_CLASS_ID ";",
						 g_environ_getenv(environment, list), NULL);
	environment = g_environ_setenv(environment, list, profilers, TRUE);
	return g_environ_setenv(environment, "CORECLR_ENABLE_NOTIFICATION_PROFILERS", "1", TRUE);
}

/* A group holds the native event and the managed one, so one without the other was named. */
static bool names_native_event(const struct event_set *set)
{
	return event_set_has(set, EVENT_native_allocation) >
		       event_set_has(set, EVENT_gc_allocation) ||
	       event_set_has(set, EVENT_lock_contention) >
		       event_set_has(set, EVENT_monitor_contention);
}

char **agent_environment_add(char **environment, const struct listening *listening, bool is_managed,
			     GError **error)
{
	g_autofree char *listeners = announce_socket_environment(
		&listening->settings, g_environ_getenv(environment, ABI_ENVIRONMENT));
	environment = g_environ_setenv(environment, ABI_ENVIRONMENT, listeners, TRUE);
	/* profd makes the agent's system calls too, under the same filters. */
	unsigned filters = sandbox_filter_count(getpid());
	g_autofree char *trusted = g_strdup_printf("%u", filters);
	if (filters)
		environment =
			g_environ_setenv(environment, ABI_TRUSTED_FILTERS_VARIABLE, trusted, TRUE);
	const struct event_set *selected = &listening->selected;
	bool wants_crashes = listening->settings.flags & ABI_CRASH_REPORTS;
	if (wants_crashes || selection_needs_dotnet_profiler(selected))
		environment = add_dotnet_profiler(environment);
	if (!wants_crashes &&
	    !(is_managed ? names_native_event(selected) : selection_needs_preload(selected)))
		return environment;

	g_autofree char *path = agent_library_path(PRELOAD_LIBRARY, "agent", error);
	if (!path) {
		g_strfreev(environment);
		return NULL;
	}
	/* First, so that it stands in front of an allocator that is preloaded too. */
	if (!strchr(path, ' '))
		return prepend(environment, "LD_PRELOAD", path);
	/* The loader splits LD_PRELOAD at spaces, but not its search path. */
	g_autofree char *folder = g_path_get_dirname(path);
	return prepend(prepend(environment, "LD_LIBRARY_PATH", folder), "LD_PRELOAD",
		       PRELOAD_LIBRARY);
}

static void read_head(const char *path, char head[PROGRAM_HEAD_SIZE])
{
	int fd = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	if (fd < 0)
		return;
	ssize_t ignored G_GNUC_UNUSED = read(fd, head, PROGRAM_HEAD_SIZE);
	close(fd);
}

char **agent_environment_suit(char **environment, const char *command, bool *is_static)
{
	const char *own = g_getenv("LD_PRELOAD");
	if (g_strcmp0(own, g_environ_getenv(environment, "LD_PRELOAD")) == 0)
		return environment;
	g_autofree char *program = g_find_program_in_path(command);
	enum preload_fit fit = program ? preload_fit(program, read_head) : PRELOAD_FITS;
	*is_static =
		fit == PRELOAD_STATIC && g_strcmp0(g_getenv(TRUSTED_LAUNCHERS_VARIABLE), "1") != 0;
	if (fit != PRELOAD_FOREIGN && !*is_static)
		return environment;
	return own ? g_environ_setenv(environment, "LD_PRELOAD", own, TRUE)
		   : g_environ_unsetenv(environment, "LD_PRELOAD");
}
