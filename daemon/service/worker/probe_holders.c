/* Nothing here parses a file, and every offset is taken to be wrong. */
#include "daemon/service/worker/probe_holders.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/descriptor.h"
#include "collectors/events/kernel_event.h"
#include "daemon/service/worker/probe_holder.h"

struct probe_site *probe_site_by_number(const struct kernel_events *events, int number)
{
	for (unsigned i = 0; events && number >= 0 && i < events->count; i++) {
		GArray *sites = events->each[i].sites;
		if ((guint)number < sites->len)
			return &g_array_index(sites, struct probe_site, number);
		number -= (int)sites->len;
	}
	return NULL;
}

/* The kernel takes back what it has added to a semaphore only if that leaves it at 0 or above. */
static bool is_semaphore(int file, uint64_t offset)
{
	uint16_t count = 1;
	return offset <= UINT32_MAX && offset % sizeof(count) == 0 &&
	       pread(file, &count, sizeof(count), (off_t)offset) == sizeof(count) && !count;
}

int probe_site_take_file(struct probe_site *site, int file)
{
	int flags = fcntl(file, F_GETFL);
	if (!site || site->file >= 0 || flags < 0 || flags & O_PATH ||
	    (flags & O_ACCMODE) != O_RDONLY)
		return EBADF;
	/* While the kernel waits for the file's page, no process on the host can fork. */
	struct statfs system;
	if (fstatfs(file, &system) != 0 || system.f_type == FUSE_SUPER_MAGIC)
		return EREMOTE;
	struct stat status;
	if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) ||
	    site->offset >= (uint64_t)status.st_size ||
	    (site->semaphore_offset && !is_semaphore(file, site->semaphore_offset)))
		return EINVAL;
	if (status.st_mode & (S_ISUID | S_ISGID))
		return EPERM;
	site->file = dup(file);
	return site->file < 0 ? errno : 0;
}

static void drop_ended(struct probe_holders *holders)
{
	poll(holders->lives, holders->count, 0);
	for (unsigned i = holders->count; i-- > 0;) {
		if (!holders->lives[i].revents)
			continue;
		close(holders->lives[i].fd);
		holders->lives[i] = holders->lives[--holders->count];
		holders->targets[i] = holders->targets[holders->count];
	}
}

int probe_holders_add(struct probe_holders *holders, const Profd__Worker__Job *job,
		      const struct collector *collector, pid_t pid, int socket)
{
	if (!job->is_for_owner || !job->start || !job->start->n_probe_sites || pid <= 0)
		return EINVAL;
	drop_ended(holders);
	for (unsigned i = 0; i < holders->count; i++)
		if (holders->targets[i] == pid)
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
		probe_holder_run(collector, (struct ucred){ 0, job->owner, job->gid }, pid, pair[1]);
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
	holders->targets[holders->count++] = pid;
	return 0;
}
