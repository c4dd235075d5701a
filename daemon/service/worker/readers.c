/* A reader is a program of its own, not a fork: the broker has the recording's maps in its memory.
 */
#include "daemon/service/worker/readers.h"

#include <errno.h>
#include <sys/syscall.h>

#include "base/descriptor.h"
#include "daemon/service/access.h"
#include "daemon/service/worker_process.h"
#include "stacks/target/closed_memory.h"

static void drop_ended(struct readers *readers)
{
	poll(readers->lives, readers->count, 0);
	for (unsigned i = readers->count; i-- > 0;) {
		if (!readers->lives[i].revents)
			continue;
		close(readers->lives[i].fd);
		readers->lives[i] = readers->lives[--readers->count];
		readers->accounts[i] = readers->accounts[readers->count];
	}
}

/* An account gets half of what the others have left. */
static bool has_room(const struct readers *readers, uid_t account)
{
	unsigned own = 0;
	for (unsigned i = 0; i < readers->count; i++)
		own += readers->accounts[i] == account;
	return own < MOST_READERS - readers->count;
}

static int refuse(int error_number)
{
	errno = error_number;
	return -1;
}

int readers_start(struct readers *readers, const Profd__Worker__Job *own, pid_t pid,
		  uint64_t engine_address)
{
	struct ucred user;
	pid_t tid = procfs_live_thread(pid);
	if (!tid || !access_find_user(tid, &user))
		return refuse(ESRCH);
	struct reader_greeting greeting = { access_find_account(tid, user.uid) };
	drop_ended(readers);
	if (!has_room(readers, greeting.account))
		return refuse(EAGAIN);
	int pair[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) != 0)
		return -1;
	auto_close int readers_end = pair[1];
	send(readers_end, &greeting, sizeof(greeting), 0);

	Profd__Worker__Reader reader = PROFD__WORKER__READER__INIT;
	reader.pid = pid;
	reader.engine_address = engine_address;
	Profd__Worker__Job job = PROFD__WORKER__JOB__INIT;
	job.kind_case = PROFD__WORKER__JOB__KIND_READER;
	job.reader = &reader;
	job.uid = own->uid;
	job.gid = own->gid;
	pid_t started;
	int failure = worker_start_alone(&job, (struct worker_descriptors){ .socket = readers_end },
					 &started);
	int life = failure ? -1 : (int)syscall(SYS_pidfd_open, started, 0);
	if (life < 0) {
		close(pair[0]);
		return refuse(failure ?: ESRCH);
	}
	readers->lives[readers->count] = (struct pollfd){ life, POLLIN, 0 };
	readers->accounts[readers->count++] = greeting.account;
	return pair[0];
}
