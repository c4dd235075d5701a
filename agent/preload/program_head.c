/* Closing any descriptor of a file drops the process's POSIX locks on it. So a process can have one
 * only while it has the file open, and then that descriptor serves in place of a new one. */
#include "agent/preload/program_head.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "agent/core/system.h"
#include "agent/core/text.h"

/* An exec may run on a stack of one page, so this lies where the head is going to be. */
struct __attribute__((may_alias)) scratch {
	struct stat file;
	struct statx other;
	char entries[1024];
};
_Static_assert(sizeof(struct scratch) <= PROGRAM_HEAD_SIZE, "the head has room for it");

/* Asks nothing of a file's server, which may be slow or gone. */
static bool may_lock(int fd, struct scratch *scratch)
{
	const struct statx *other = &scratch->other;
	return system_call(SYS_statx, fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO,
			   other) == 0 &&
	       other->stx_ino == scratch->file.st_ino &&
	       makedev(other->stx_dev_major, other->stx_dev_minor) == scratch->file.st_dev &&
	       !(system_call(SYS_fcntl, fd, F_GETFL) & O_PATH);
}

static int find_listed(long folder, struct scratch *scratch)
{
	for (long size; (size = system_call(SYS_getdents64, folder, scratch->entries,
					    sizeof(scratch->entries))) > 0;) {
		const struct dirent64 *entry;
		for (long at = 0; at < size; at += entry->d_reclen) {
			entry = (const void *)(scratch->entries + at);
			const char *name = entry->d_name;
			int fd = *name == '.' ? -1 : (int)text_take_number(&name, 10);
			if (fd >= 0 && may_lock(fd, scratch))
				return fd;
		}
	}
	return -1;
}

/* select() refuses a closed descriptor inside the kernel's table, and ignores one past its end. */
static bool is_in_table(int fd)
{
	size_t size = fd / CHAR_BIT + sizeof(long);
	uint8_t *set = system_address(system_call(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
						  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	if (!set)
		return false;
	set[fd / CHAR_BIT] = 1 << fd % CHAR_BIT;
	bool is_in = system_call(SYS_fcntl, fd, F_GETFD) >= 0 ||
		     system_call(SYS_pselect6, fd + 1, NULL, NULL, set, &(struct timespec){ 0 }) ==
			     -EBADF;
	system_call(SYS_munmap, set, size);
	return is_in;
}

static int find_descriptor(struct scratch *scratch)
{
	long folder =
		system_call(SYS_openat, AT_FDCWD, "/proc/thread-self/fd", O_RDONLY | O_CLOEXEC);
	if (folder >= 0) {
		int fd = find_listed(folder, scratch);
		system_call(SYS_close, folder);
		return fd;
	}
	for (int fd = 0; fd < INT_MAX && (fd % FD_SETSIZE || !fd || is_in_table(fd)); fd++)
		if (may_lock(fd, scratch))
			return fd;
	return -1;
}

void program_head_read(const char *path, char head[PROGRAM_HEAD_SIZE])
{
	struct scratch *scratch = (void *)head;
	bool is_regular = system_call(SYS_newfstatat, AT_FDCWD, path, &scratch->file) == 0 &&
			  S_ISREG(scratch->file.st_mode);
	int held = is_regular ? find_descriptor(scratch) : -1;
	memset(head, 0, sizeof(*scratch));
	if (held >= 0) {
		system_call(SYS_pread64, held, head, PROGRAM_HEAD_SIZE, 0);
		return;
	}
	long fd = is_regular ? system_call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC) : -1;
	if (fd < 0)
		return;
	system_call(SYS_read, fd, head, PROGRAM_HEAD_SIZE);
	system_call(SYS_close, fd);
}
