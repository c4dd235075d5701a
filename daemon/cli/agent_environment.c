/* Sets the variables, and reads the head of the command's program. */
#include "daemon/cli/agent_environment.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "agent/abi/coreclr.h"
#include "agent/abi/preload.h"
#include "base/text/values.h"
#include "collectors/agent/announce_socket.h"
#include "collectors/agent/sandbox_watch.h"
#include "stacks/runtimes/table.h"

/* A group holds the native event and the managed one, so one without the other was named. */
static bool names_native_event(const struct event_set *set)
{
	return event_set_has(set, EVENT_native_allocation) >
		       event_set_has(set, EVENT_gc_allocation) ||
	       event_set_has(set, EVENT_lock_contention) >
		       event_set_has(set, EVENT_monitor_contention);
}

gboolean agent_environment_add(struct launch *launch, const struct listening *listening,
			       GError **error)
{
	g_autofree char *listeners = announce_socket_environment(
		&listening->settings, g_environ_getenv(launch->environment, ABI_ENVIRONMENT));
	launch_set(launch, ABI_ENVIRONMENT, listeners);
	/* profd makes the agent's system calls too, under the same filters. */
	unsigned filters = sandbox_filter_count(getpid());
	g_autofree char *trusted = g_strdup_printf("%u", filters);
	if (filters)
		launch_set(launch, ABI_TRUSTED_FILTERS_VARIABLE, trusted);
	const struct event_set *selected = &listening->selected;
	bool wants_crashes = listening->settings.flags & ABI_CRASH_REPORTS;
	for (int i = 0; runtimes[i]; i++)
		if (runtimes[i]->add_profiler &&
		    (wants_crashes || selection_needs_profiler(selected)))
			runtimes[i]->add_profiler(launch);
	if (!wants_crashes && !(launch->runtime_raises_events ? names_native_event(selected)
							      : selection_needs_preload(selected)))
		return TRUE;

	g_autofree char *path = agent_library_path(PRELOAD_LIBRARY, "agent", error);
	if (!path)
		return FALSE;
	/* The loader splits LD_PRELOAD at spaces, but not its search path. */
	bool has_space = strchr(path, ' ');
	g_autofree char *folder = g_path_get_dirname(path);
	if (has_space)
		launch_prepend(launch, "LD_LIBRARY_PATH", folder, ":");
	/* First, so that it stands in front of an allocator that is preloaded too. */
	launch_prepend(launch, "LD_PRELOAD", has_space ? PRELOAD_LIBRARY : path, ":");
	return TRUE;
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

gboolean agent_environment_check(char **environment, const struct account *user, GError **error)
{
	static const struct {
		const char *variable, *sign, *name, *build_folder;
	} libraries[] = {
		{ "LD_PRELOAD", PRELOAD_LIBRARY, PRELOAD_LIBRARY, "agent" },
		{ "CORECLR_NOTIFICATION_PROFILERS", CORECLR_LIBRARY, CORECLR_LIBRARY, "agent" },
		{ "MONO_ENV_OPTIONS", "--profile=profd", "libmono-profiler-profd.so",
		  "agent/mono" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(libraries); i++) {
		const char *value = g_environ_getenv(environment, libraries[i].variable);
		if (!value || !strstr(value, libraries[i].sign))
			continue;
		g_autofree char *path =
			agent_library_path(libraries[i].name, libraries[i].build_folder, NULL);
		if (path && !account_may_read(user, path))
			return file_fail(G_FILE_ERROR_ACCES, error,
					 "the command must load %s, which user %s cannot read.\n"
					 "Install profd where all can read it, or open that file "
					 "and its folders to the user.",
					 path, user->name);
	}
	return TRUE;
}
