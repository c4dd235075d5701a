/* Starts the hook in a process group of its own, and waits for it within its limit. */
#include "daemon/crash/hook.h"

#include <glib.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/abi/crash.h"
#include "analysis/report/json_fields.h"
#include "base/clock.h"
#include "base/signal_set.h"
#include "base/text/figures.h"

#define EXIT_STATUS_FOR_SIGNALS 128

static void prepare_child(void *unused)
{
	sigset_t none;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGPIPE, SIG_DFL);
	signal(SIGXFSZ, SIG_DFL);
	setpgid(0, 0);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	dup2(STDERR_FILENO, STDOUT_FILENO);
}

static bool await_exit(pid_t pid, uint64_t deadline, int *status)
{
	sigset_t child = signal_set_of(SIGCHLD);
	for (uint64_t now; waitpid(pid, status, WNOHANG) != pid;) {
		if ((now = clock_now()) >= deadline)
			return false;
		struct timespec left = clock_timespec(deadline - now);
		sigtimedwait(&child, NULL, &left);
	}
	return true;
}

static json_object *describe(const char *outcome, json_object *exit_status)
{
	json_object *hook = json_object_new_object();
	set_text(hook, "outcome", outcome);
	set_child(hook, "exit_status", exit_status);
	return hook;
}

json_object *hook_run(const char *program, const char *report_path, uint64_t timeout,
		      char **complaint)
{
	/* A hook that crashes must not be reported to itself. */
	g_auto(GStrv) environment = g_environ_unsetenv(g_get_environ(), ABI_CRASH_DIR_VARIABLE);
	g_autoptr(GError) error = NULL;
	GPid pid;
	if (!g_spawn_async(NULL, (char *[]){ (char *)program, (char *)report_path, NULL },
			   environment, G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD,
			   prepare_child, NULL, &pid, &error)) {
		*complaint = g_strdup_printf("cannot run the crash hook: %s.\n"
					     "Give the path of a program, with no arguments.",
					     error->message);
		return describe("not_started", NULL);
	}
	int status;
	if (!await_exit(pid, clock_now() + timeout, &status)) {
		kill(-pid, SIGKILL);
		*complaint = g_strdup_printf("the crash hook %s was killed after %s.\n"
					     "Let it do long work in the background, with setsid.",
					     program, figure_time(timeout).text);
		return describe("timed_out", NULL);
	}
	status = WIFEXITED(status) ? WEXITSTATUS(status)
				   : EXIT_STATUS_FOR_SIGNALS + WTERMSIG(status);
	if (status)
		*complaint = g_strdup_printf("the crash hook %s failed with status %d.", program,
					     status);
	return describe(status ? "failed" : "succeeded", json_object_new_int(status));
}
