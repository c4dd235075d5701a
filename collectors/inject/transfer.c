/* Each of these calls has a descriptor, a buffer and a size as its first arguments. */
#include "collectors/inject/transfer.h"

#include <fcntl.h>
#include <glib.h>
#include <limits.h>
#include <linux/major.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/descriptor.h"
#include "collectors/inject/target.h"

#define KERNEL_LOG_MINOR 11

static int descriptor_of(const struct borrowed_thread *thread)
{
	return (int)borrowed_thread_argument(thread, 0);
}

/* All zero if it is closed. It asks no file server, which the target may own. */
static struct statx file_of(const struct borrowed_thread *thread)
{
	g_autofree char *path =
		g_strdup_printf("/proc/%d/fd/%d", thread->tid, descriptor_of(thread));
	struct statx file = { 0 };
	statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE, &file);
	return file;
}

bool transfer_is_atomic_write(const struct borrowed_thread *thread)
{
	return borrowed_thread_argument(thread, 2) <= PIPE_BUF &&
	       S_ISFIFO(file_of(thread).stx_mode);
}

enum socket_limit transfer_socket_limit(pid_t pid, const struct borrowed_thread *thread)
{
	if (!S_ISSOCK(file_of(thread).stx_mode))
		return SOCKET_NO_LIMIT;
	auto_close int process = (int)syscall(SYS_pidfd_open, pid, 0);
	auto_close int copy = (int)syscall(SYS_pidfd_getfd, process, descriptor_of(thread), 0);
	struct timeval timeout;
	int least;
	if (getsockopt(copy, SOL_SOCKET, SO_RCVTIMEO, &timeout, &(socklen_t){ sizeof(timeout) }) ||
	    getsockopt(copy, SOL_SOCKET, SO_RCVLOWAT, &least, &(socklen_t){ sizeof(least) }) ||
	    least > 1)
		return SOCKET_LEAST_COUNT;
	return timeout.tv_sec || timeout.tv_usec ? SOCKET_TIMEOUT : SOCKET_NO_LIMIT;
}

static bool is_blocking(const struct borrowed_thread *thread)
{
	static const char label[] = "\nflags:";
	g_autofree char *text =
		procfs_read(NULL, "%d/fdinfo/%d", thread->tid, descriptor_of(thread));
	const char *line = text ? strstr(text, label) : NULL;
	return line && !(strtoul(line + strlen(label), NULL, 8) & O_NONBLOCK);
}

bool transfer_is_cut_short(const struct borrowed_thread *thread)
{
	if (thread->call_state != CALL_ENDED || thread->result <= 0 ||
	    (uint64_t)thread->result >= borrowed_thread_argument(thread, 2))
		return false;
	struct statx file;
	switch (thread->call) {
	case SYS_write:
		file = file_of(thread);
		return (S_ISFIFO(file.stx_mode) || S_ISSOCK(file.stx_mode)) && is_blocking(thread);
	case SYS_sendto:
		return !(borrowed_thread_argument(thread, 3) & ~(MSG_NOSIGNAL | MSG_MORE)) &&
		       is_blocking(thread);
	case SYS_read:
		/* Such as /dev/zero and /dev/urandom; but the log gives one record at a time. */
		file = file_of(thread);
		return S_ISCHR(file.stx_mode) && file.stx_rdev_major == MEM_MAJOR &&
		       file.stx_rdev_minor != KERNEL_LOG_MINOR;
	default:
		return false;
	}
}
