/* A crash report for the history, in a worker that becomes the crashed program's user. The keeper
 * starts it, since Yama admits only descendants of the worker that listens to the agent. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/abi/layout.h"
#include "collectors/process/procfs.h"
#include "collectors/ring/finder.h"
#include "daemon/crash/reporter.h"
#include "daemon/service/worker/worker.h"
#include "daemon/text/messages.h"

/* The rest of a message gives a path that is good only in this process. */
static void tell(const char *text)
{
	message_print("%.*s", (int)strcspn(text, "\n"), text);
}

/* Sets @job's user to the target's. Returns the agent's memory, or -1. */
static int open_target(pid_t pid, Profd__Worker__Job *job)
{
	int pidfd = (int)syscall(SYS_pidfd_open, pid, 0), memory = -1;
	job->uid = (uint32_t)procfs_status_number(pid, "Uid", 10);
	job->gid = (uint32_t)procfs_status_number(pid, "Gid", 10);
	/* If it still lives, all was read from one process. */
	bool is_read = pidfd >= 0 && finder_open(pid, &memory) == AGENT_FOUND &&
		       poll(&(struct pollfd){ pidfd, POLLIN, 0 }, 1, 0) == 0;
	return is_read ? memory : -1;
}

gboolean crash_job_run(const Profd__Worker__Job *job, GError **error)
{
	signal(SIGALRM, SIG_DFL);
	alarm(ABI_CRASH_WAIT_SECONDS);
	pid_t pid = (pid_t)job->crash->pid;
	Profd__Worker__Job as_target = *job;
	/* The workers' group may write the folder. */
	as_target.groups = &(uint32_t){ job->gid };
	as_target.n_groups = 1;
	int memory = open_target(pid, &as_target);
	if (memory < 0 || fchdir(CRASHES_FD) != 0) {
		message_print("pid %d crashed, and is gone without a report.", pid);
		return TRUE;
	}
	/* Without capabilities root cannot trace its own daemons, and their files are root's. */
	if (as_target.uid != 0 && !worker_give_up_rights(&as_target, error))
		return FALSE;
	reporter_run(&(struct report_task){
		.pid = pid,
		.source = { memory, offsetof(struct abi_control, crash) },
		.agent_memory = memory,
		.options = &(struct crash_options){ .folder = "." },
		.naming = &(struct naming_options){ 0 },
		.stem = job->crash->stem,
		.flight_notice = SOCKET_FD,
		.tell = tell,
	});
	return TRUE;
}
