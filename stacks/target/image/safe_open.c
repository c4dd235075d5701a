/* Opens paths that a target controls. */
#include "stacks/target/image/safe_open.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/descriptor.h"

int open_path(int root, const char *path)
{
	if (root == OWN_ROOT)
		return open(path, O_PATH | O_CLOEXEC);
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	int handle = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
	/* Kernels before 5.6 lack the call, seccomp filters refuse it, and a rename upsets it. */
	if (handle < 0 && (errno == ENOSYS || errno == EPERM || errno == EAGAIN))
		return openat(root, path + strspn(path, "/"), O_PATH | O_CLOEXEC);
	return handle;
}

int open_regular_file(int root, const char *path)
{
	auto_close int handle = open_path(root, path);
	if (handle < 0)
		return -1;
	struct stat status;
	if (fstat(handle, &status) != 0 || !S_ISREG(status.st_mode)) {
		errno = ENOENT;
		return -1;
	}
	char link[48];
	snprintf(link, sizeof(link), "/proc/thread-self/fd/%d", handle);
	/* Without O_NONBLOCK, a lease on the file would hold us up. */
	return open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

/* The kernel gives out the lowest free number, so @fd tells how many are in use. */
bool may_keep_descriptor(int fd, unsigned reserve)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
		return true;
	rlim_t spared = limit.rlim_cur / 4 < reserve ? limit.rlim_cur / 4 : reserve;
	return (rlim_t)fd + spared < limit.rlim_cur;
}

void raise_descriptor_limit(void)
{
	struct rlimit files;
	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
}
