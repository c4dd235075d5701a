/* Reads the target's credentials from procfs, and confines a broker's requests to that process. */
#include "daemon/service/worker/crash_target.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "collectors/agent/finder.h"
#include "daemon/service/access.h"
#include "daemon/service/worker/broker_process.h"
#include "stacks/target/image/safe_open.h"
#include "stacks/target/procfs.h"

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
	struct ucred user;
	if (target->pidfd < 0 || target->memory < 0 || !access_find_user(tid, &user) ||
	    finder_open(pid, &target->agent_memory) != AGENT_FOUND)
		return false;
	target->uid = user.uid;
	target->gid = user.gid;
	target->account = access_find_account(tid, user.uid);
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
