/* A reader is a program of its own, not a fork: the broker has the recording's maps in its memory.
 */
#include "daemon/service/worker/readers.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>

#include "base/descriptor.h"
#include "daemon/service/access.h"
#include "daemon/service/worker_process.h"
#include "stacks/target/broker.h"
#include "stacks/target/procfs.h"

static void drop_ended(struct readers *readers)
{
	poll(readers->lives, readers->count, 0);
	for (unsigned i = readers->count; i-- > 0;) {
		if (!readers->lives[i].revents)
			continue;
		close(readers->lives[i].fd);
		readers->lives[i] = readers->lives[--readers->count];
		readers->accounts[i] = readers->accounts[readers->count];
		readers->pids[i] = readers->pids[readers->count];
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

/* The largest reader of the account that has most. Gives that account's sum in @own. */
static unsigned find_greediest(const struct readers *readers, const uint64_t *sizes, uint64_t *own)
{
	unsigned found = 0;
	*own = 0;
	for (unsigned i = 0; i < readers->count; i++) {
		uint64_t sum = 0;
		for (unsigned k = 0; k < readers->count; k++)
			sum += readers->accounts[k] == readers->accounts[i] ? sizes[k] : 0;
		if (sum > *own || (sum == *own && sizes[i] > sizes[found])) {
			*own = sum;
			found = i;
		}
	}
	return found;
}

void readers_limit_memory(struct readers *readers, uint64_t most)
{
	drop_ended(readers);
	uint64_t sizes[MOST_READERS] = { 0 }, total = 0, own;
	for (unsigned i = 0; i < readers->count; i++) {
		int64_t kibibytes = procfs_status_number(readers->pids[i], "RssAnon", 10);
		sizes[i] = (uint64_t)MAX(kibibytes, 0) << 10;
		total += sizes[i];
	}
	while (total > most / 2) {
		unsigned largest = find_greediest(readers, sizes, &own);
		if (own + total <= most)
			return;
		syscall(SYS_pidfd_send_signal, readers->lives[largest].fd, SIGKILL, NULL, 0);
		total -= sizes[largest];
		sizes[largest] = 0;
	}
}

uid_t readers_find_account(pid_t pid)
{
	struct ucred user;
	pid_t tid = procfs_live_thread(pid);
	return tid && access_find_user(tid, &user) ? access_find_account(tid, user.uid)
						   : READER_NO_ACCOUNT;
}

static int refuse(int error_number)
{
	errno = error_number;
	return -1;
}

int readers_start(struct readers *readers, const Profd__Worker__Job *own, pid_t pid,
		  uint64_t engine_address)
{
	uid_t account = readers_find_account(pid);
	if (account == READER_NO_ACCOUNT)
		return refuse(ESRCH);
	drop_ended(readers);
	if (!has_room(readers, account))
		return refuse(EAGAIN);
	int pair[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) != 0)
		return -1;
	auto_close int readers_end = pair[1];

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
	readers->pids[readers->count] = started;
	readers->accounts[readers->count++] = account;
	return pair[0];
}
