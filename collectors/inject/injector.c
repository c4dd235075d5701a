/* A helper process does the work, each job in a child of its own. So a profd that is stopped or
 * killed holds no thread, and leaves no EINTR in a call that a stop has broken off. */
#include "collectors/inject/injector.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "agent/abi/routing.h"
#include "base/failure.h"
#include "base/helper_process.h"
#include "collectors/agent/finder.h"
#include "collectors/inject/thread_search.h"
#include "stacks/runtimes/launch.h"

#define LONGEST_ANSWER 16384
#define KILLED "the process that injects the agent has ended early.\nTry again."

enum job_kind { JOB_CHECK, JOB_LOAD, JOB_ROUTE, JOB_CANCEL };

struct job {
	enum job_kind kind;
	pid_t pid;
};

struct injector {
	const struct scope *scope;
	int cancel, socket;
	pid_t helper;
};

/* The recording tells why it cannot reach an agent that runs. */
static gboolean check_started(pid_t pid, GError **error)
{
	return finder_open(pid, &(int){ -1 }) != AGENT_ABSENT || !procfs_live_thread(pid) ||
	       collector_fail(error,
			      "the agent is loaded, but could not start.\nIt needs room under "
			      "`ulimit -f`, `-n` and `-v`. Raise those, and restart the program.");
}

static gboolean do_job(struct job job, const char *path, GError **error)
{
	g_autoptr(inject_target) target = inject_target_open(job.pid, path, error);
	if (!target || target->is_preloaded || job.kind == JOB_CHECK)
		return target != NULL;
	/* It may have gone on to another program, which nobody has asked to change. */
	if (job.kind == JOB_ROUTE && !inject_target_has_library(target))
		return TRUE;
	return thread_search_load(target, HELPER_SOCKET, error) &&
	       (job.kind == JOB_ROUTE || check_started(job.pid, error));
}

/* The text of an error, which is empty if there was none. */
static void answer(const char *text)
{
	send(HELPER_SOCKET, text, strlen(text) + 1, MSG_NOSIGNAL);
}

static G_NORETURN void run_helper(const char *path)
{
	/* Out of reach of what is sent to profd's job. */
	setsid();
	for (struct job job; recv(HELPER_SOCKET, &job, sizeof(job), 0) == sizeof(job);) {
		if (job.kind == JOB_CANCEL)
			continue;
		pid_t worker = fork();
		if (worker == 0) {
			GError *error = NULL;
			answer(do_job(job, path, &error) ? "" : error->message);
			_exit(0);
		}
		int status = -1;
		if (worker < 0 || waitpid(worker, &status, 0) < 0 || status != 0) {
			answer(KILLED);
			break;
		}
	}
	_exit(0);
}

struct injector *injector_new(const struct scope *scope, int cancel, GError **error)
{
	g_autofree char *path = agent_library_path(ROUTING_LIBRARY, "agent", error);
	int socket = -1;
	pid_t helper = path ? helper_process_fork("injector", &socket, error) : -1;
	if (helper < 0)
		return NULL;
	if (helper == 0)
		run_helper(path);
	struct injector *injector = g_new(struct injector, 1);
	*injector = (struct injector){ scope, cancel, socket, helper };
	return injector;
}

void injector_free(struct injector *injector)
{
	helper_process_end(injector->helper, injector->socket);
	g_free(injector);
}

static gboolean ask(const struct injector *injector, struct job job, GError **error)
{
	send(injector->socket, &job, sizeof(job), MSG_NOSIGNAL);
	struct pollfd awaited[] = { { injector->socket, POLLIN, 0 },
				    { injector->cancel, POLLIN, 0 } };
	TEMP_FAILURE_RETRY(poll(awaited, G_N_ELEMENTS(awaited), -1));
	if (!awaited[0].revents)
		send(injector->socket, &(struct job){ JOB_CANCEL, 0 }, sizeof(job), MSG_NOSIGNAL);
	char text[LONGEST_ANSWER] = "";
	if (TEMP_FAILURE_RETRY(recv(injector->socket, text, sizeof(text) - 1, 0)) <= 0)
		g_strlcpy(text, KILLED, sizeof(text));
	return !*text || collector_fail(error, "%s", text);
}

static gboolean ask_for_each(const struct injector *injector, enum job_kind kind, GError **error)
{
	const struct scope *scope = injector->scope;
	for (const pid_t *pid = scope->pids; pid < scope->pids + scope->pid_count; pid++) {
		g_autofree char *name =
			scope_describe(&(struct scope){ .pids = pid, .pid_count = 1 });
		if (!ask(injector, (struct job){ kind, *pid }, error)) {
			g_prefix_error(error, "cannot inject into %s: ", name);
			return FALSE;
		}
	}
	return TRUE;
}

gboolean injector_load(struct injector *injector, GError **error)
{
	return (injector->scope->pid_count == 1 || ask_for_each(injector, JOB_CHECK, error)) &&
	       ask_for_each(injector, JOB_LOAD, error);
}

gboolean injector_route(void *injector, pid_t pid, GError **error)
{
	return ask(injector, (struct job){ JOB_ROUTE, pid }, error);
}
