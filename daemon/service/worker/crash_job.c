/* A crash report for the history. This process stays root: it holds the crashed threads, is the
 * broker of the reporter, and makes room. The reporter, its child, becomes the program's user, and
 * reads that one process through a descriptor. */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/abi/layout.h"
#include "base/text/messages.h"
#include "daemon/crash/crash_folder.h"
#include "daemon/crash/reporter.h"
#include "daemon/service/worker/broker_process.h"
#include "daemon/service/worker/crash_target.h"
#include "daemon/service/worker/worker.h"

/* Leaves this process the time to finish before the agent stops waiting. */
#define LONGEST_REPORT ((ABI_CRASH_WAIT_SECONDS - 2) * SECOND)

struct crash {
	const Profd__Worker__Job *job;
	uint64_t deadline;
	struct crash_target target;
	struct faults *faults;
	struct suspension *suspension;
	int user_mark;
};

/* The rest of a message gives a path that is good only in this process. */
static void tell(const char *text)
{
	message_print("%.*s", (int)strcspn(text, "\n"), text);
}

static G_NORETURN void report_as_user(const struct crash *crash, int broker)
{
	const struct crash_target *target = &crash->target;
	suspension_limit_holder();
	close(crash->user_mark);
	Profd__Worker__Job as_target = *crash->job;
	as_target.uid = target->uid;
	as_target.gid = target->gid;
	/* The workers' group may write the folder. */
	as_target.groups = &(uint32_t){ crash->job->gid };
	as_target.n_groups = 1;
	g_autoptr(GError) error = NULL;
	if (!worker_give_up_rights(&as_target, &error)) {
		tell(error->message);
		_exit(EXIT_FAILURE);
	}
	prctl(PR_SET_NAME, "profd-worker");
	broker_connect(broker, true);
	reporter_run(&(struct report_task){
		.pid = target->pid,
		.source = crash->faults->source,
		.memory = descriptor_memory_open(&(struct descriptor_memory){ 0 }, target->memory),
		.agent_memory = target->agent_memory,
		.options = &(struct crash_options){ .folder = "." },
		.naming = &(struct naming_options){ 0 },
		.stem = crash->job->crash->stem,
		.flight_notice = SOCKET_FD,
		.held = crash->suspension,
		.tell = tell,
	});
}

static bool await_request(int socket, uint64_t deadline)
{
	struct timespec left = clock_timespec(deadline - MIN(clock_now(), deadline));
	return clock_now() < deadline &&
	       ppoll(&(struct pollfd){ .fd = socket, .events = POLLIN }, 1, &left, NULL) > 0;
}

static void run_reporter(const struct crash *crash)
{
	int pair[2];
	pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) == 0 ? fork() : -1;
	if (pid < 0) {
		message_print("pid %d crashed, and its reporter cannot start: %s.\n"
			      "Raise the unit's TasksMax.",
			      crash->target.pid, g_strerror(errno));
		return;
	}
	close(pair[pid ? 1 : 0]);
	if (!pid)
		report_as_user(crash, pair[1]);
	while (await_request(pair[0], crash->deadline) &&
	       broker_answer(pair[0], crash_target_handle_request, &crash->target))
		continue;
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
}

/* The folder is closed to all users, but a copy of it keeps its files' owners. */
static void keep_from_user(const char *stem)
{
	static const char *const endings[] = { REPORT_ENDING, TEMPORARY_ENDING };
	for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
		g_autofree char *name = g_strconcat(stem, endings[i], NULL);
		if (fchownat(CRASHES_FD, name, geteuid(), getegid(), AT_SYMLINK_NOFOLLOW) != 0 &&
		    errno != ENOENT)
			message_print("cannot give %s to root: %s.\nGrant the service CAP_CHOWN.",
				      name, g_strerror(errno));
	}
}

static bool open_crash(struct crash *crash, pid_t pid)
{
	if (setgroups(0, NULL) != 0 || fchdir(CRASHES_FD) != 0 ||
	    !crash_target_open(pid, &crash->target))
		return false;
	crash->faults = faults_read((struct crash_source){ crash->target.agent_memory,
							   offsetof(struct abi_control, crash) },
				    NULL);
	return crash->faults != NULL;
}

static void report(struct crash *crash)
{
	const struct crash_target *target = &crash->target;
	const char *stem = crash->job->crash->stem;
	crash_source_hold(crash->faults->source);
	crash->user_mark = crash_folder_mark_user(CRASHES_FD, stem, target->account);
	crash->suspension =
		suspension_begin(target->pid, faults_waiting_tid(crash->faults, target->pid));
	if (crash_target_is_unchanged(target))
		run_reporter(crash);
	if (!target->is_users_own || !crash_target_is_unchanged(target))
		keep_from_user(stem);
}

gboolean crash_job_run(const Profd__Worker__Job *job, GError **error)
{
	prctl(PR_SET_NAME, "profd-broker");
	signal(SIGCHLD, SIG_DFL);
	suspension_limit_holder();
	struct crash crash = { .job = job, .deadline = clock_now() + LONGEST_REPORT };
	if (open_crash(&crash, (pid_t)job->crash->pid))
		report(&crash);
	else
		message_print("pid %u crashed, and is gone without a report.", job->crash->pid);
	/* Others share the description at CRASHES_FD, and would share its lock. */
	int folder = openat(CRASHES_FD, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	crash_folder_mark_missed(folder, job->crash->stem);
	crash_folder_prune(folder, DEFAULT_REPORTS_KEPT);
	close(folder);
	if (crash.faults)
		suspension_end(crash.suspension, crash.faults);
	g_clear_pointer(&crash.faults, faults_free);
	return TRUE;
}
