/* Reads the target's credentials from procfs, and confines a broker's requests to that process. */
#include "daemon/service/worker/crash_target.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/nsfs.h>
#include <poll.h>
#include <sys/fsuid.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "collectors/agent/finder.h"
#include "daemon/service/access.h"
#include "daemon/service/worker/broker_process.h"
#include "stacks/target/image/safe_open.h"
#include "stacks/target/procfs.h"

/* The real id, or the effective one where that is root's. */
static unsigned read_id(const char *status, const char *label)
{
	char *rest = strstr(status, label) + strlen(label);
	unsigned real = strtoul(rest, &rest, 10);
	return real ?: strtoul(rest, NULL, 10);
}

/* The maker of the outermost user namespace around @tid, who may have many uids in it; or 0. */
static uid_t find_namespace_owner(pid_t tid)
{
	uid_t owner = 0;
	for (int inner = broker_open_of_task(tid, "ns/user", O_RDONLY), outer; inner >= 0;
	     inner = outer) {
		outer = ioctl(inner, NS_GET_PARENT);
		if (outer >= 0)
			ioctl(inner, NS_GET_OWNER_UID, &owner);
		close(inner);
	}
	return owner;
}

static bool is_users_own(const struct crash_target *target)
{
	g_autoptr(peer) user = peer_new((struct ucred){ 0, target->uid, target->gid }, PEER_USER);
	auto_close int pidfd = access_open_target(user, target->pid, NULL);
	return pidfd >= 0;
}

bool crash_target_open(pid_t pid, struct crash_target *target)
{
	*target =
		(struct crash_target){ .pid = pid, .pidfd = (int)syscall(SYS_pidfd_open, pid, 0) };
	pid_t tid = procfs_live_thread(pid);
	/* First, so that no exec can put more rights behind it than those that are read next. */
	target->memory = broker_open_of_task(tid, "mem", O_RDONLY);
	g_autofree char *status = procfs_read(NULL, "%d/status", tid);
	if (target->pidfd < 0 || target->memory < 0 || !status ||
	    finder_open(pid, &target->agent_memory) != AGENT_FOUND)
		return false;
	target->uid = read_id(status, "\nUid:");
	target->gid = read_id(status, "\nGid:");
	target->account = find_namespace_owner(tid) ?: target->uid;
	target->is_users_own = is_users_own(target);
	return crash_target_is_unchanged(target);
}

bool crash_target_is_unchanged(const struct crash_target *target)
{
	/* The file of a memory that an exec has replaced is empty. */
	return pread(target->memory, &(char){ 0 }, 1, 0) != 0 &&
	       (!target->is_users_own || is_users_own(target)) &&
	       poll(&(struct pollfd){ target->pidfd, POLLIN, 0 }, 1, 0) == 0;
}

static int refuse(void)
{
	errno = EACCES;
	return -1;
}

static int open_as_user(const struct crash_target *target, const struct broker_request *request,
			int root)
{
	setfsgid(target->gid);
	setfsuid(target->uid);
	int fd = broker_open(request, root), failure = errno;
	setfsuid(geteuid());
	setfsgid(getegid());
	errno = failure;
	return fd;
}

static int open_for_reporter(const struct crash_target *target,
			     const struct broker_request *request, int root)
{
	if (request->kind == BROKER_MAPS || request->kind == BROKER_ROOT_FOLDER)
		return procfs_has_thread(target->pid, request->id) ? broker_open(request, root)
								   : refuse();
	if (request->kind != BROKER_MAPPED_FILE && request->kind != BROKER_CODE_LIST)
		return refuse();
	if (root != OWN_ROOT || !broker_is_procfs_link(request->path))
		return open_as_user(target, request, root);
	return procfs_has_thread(target->pid,
				 (pid_t)strtol(request->path + strlen("/proc/"), NULL, 10))
		       ? broker_open(request, root)
		       : refuse();
}

int crash_target_handle_request(const void *target, const struct broker_request *request, int root)
{
	int fd = open_for_reporter(target, request, root);
	if (fd < 0 || crash_target_is_unchanged(target))
		return fd;
	close(fd);
	return refuse();
}
