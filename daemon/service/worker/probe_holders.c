/* Forks a holder for each process, and learns of its end by a socket. */
#include "daemon/service/worker/probe_holders.h"

#include <errno.h>

#include "base/descriptor.h"
#include "daemon/service/worker/probe_holder.h"
#include "stacks/target/procfs.h"

static void drop_ended(struct probe_holders *holders)
{
	poll(holders->lives, holders->count, 0);
	for (unsigned i = holders->count; i-- > 0;) {
		if (!holders->lives[i].revents)
			continue;
		close(holders->lives[i].fd);
		holders->lives[i] = holders->lives[--holders->count];
		holders->pids[i] = holders->pids[holders->count];
	}
}

int probe_holders_add(struct probe_holders *holders, const Profd__Worker__Job *job,
		      const struct collector *collector, pid_t pid, int socket)
{
	if (!job->is_for_owner || !job->start || !job->start->n_probe_sites || pid <= 0)
		return EINVAL;
	drop_ended(holders);
	/* A holder outlasts its task, whose pid another thread's exec may have taken over. */
	int64_t tracer = procfs_status_number(pid, "TracerPid", 10);
	for (unsigned i = 0; i < holders->count; i++)
		if (holders->pids[i] == tracer)
			return 0;
	if (holders->count == MOST_PROBED_PROCESSES)
		return EUSERS;
	int pair[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) != 0)
		return errno;
	auto_close int life = pair[0];
	pid_t holder = fork();
	if (holder == 0) {
		close(socket);
		close(life);
		probe_holder_run(collector, (struct ucred){ 0, job->owner, job->gid }, pid,
				 pair[1]);
	}
	int failure = holder < 0 ? errno : ETIMEDOUT;
	close(pair[1]);
	TEMP_FAILURE_RETRY(recv(life, &failure, sizeof(failure), 0));
	/* Until it has ended it counts against no limit, so that is waited for. */
	if (failure) {
		TEMP_FAILURE_RETRY(recv(life, &(char){ 0 }, 1, 0));
		return failure;
	}
	holders->lives[holders->count] = (struct pollfd){ g_steal_fd(&life), POLLIN, 0 };
	holders->pids[holders->count++] = holder;
	return 0;
}
