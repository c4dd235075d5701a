/* Keeps an O_PATH descriptor of the memfd where the program is least likely to meet it. */
#include "agent/core/descriptor.h"

#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "agent/core/agent.h"
#include "agent/core/text.h"

/* A higher number would enlarge the table of descriptors that each fork copies. */
#define HIGHEST_NUMBER 1024
#define OWN_FOLDER "/proc/thread-self/fd/"
#define MAPPINGS_FOLDER "/proc/self/map_files/"

static int descriptor = -1;
static struct stat identity;

int descriptor_reopen(int fd, int flags)
{
	char path[sizeof(OWN_FOLDER) + NUMBER_ROOM] = OWN_FOLDER;
	text_put_number(path + strlen(path), fd, 10);
	return (int)system_call(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC);
}

/* It takes CAP_CHECKPOINT_RESTORE or CAP_SYS_ADMIN, outside any user namespace. */
static int open_mapping(int flags)
{
	char path[sizeof(MAPPINGS_FOLDER) + 2 * NUMBER_ROOM] = MAPPINGS_FOLDER;
	char *dash = text_put_number(path + strlen(path), (uintptr_t)profd_listeners, 16);
	*dash = '-';
	text_put_number(dash + 1, (uintptr_t)profd_listeners + sizeof(profd_listeners), 16);
	return (int)system_call(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC);
}

/* Past the soft limit where that can be raised for a moment, for there the program has no use for
 * the number; and else just below it. */
static int copy_out_of_the_way(int fd)
{
	struct rlimit limit = { 0 };
	system_call(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
	struct rlimit raised = { limit.rlim_cur + 1, limit.rlim_max };
	if (limit.rlim_cur <= HIGHEST_NUMBER && limit.rlim_cur < limit.rlim_max &&
	    system_call(SYS_prlimit64, 0, RLIMIT_NOFILE, &raised) == 0) {
		int copy = (int)system_call(SYS_fcntl, fd, F_DUPFD_CLOEXEC, limit.rlim_cur);
		system_call(SYS_prlimit64, 0, RLIMIT_NOFILE, &limit);
		return copy;
	}
	rlim_t end = limit.rlim_cur < HIGHEST_NUMBER ? limit.rlim_cur : HIGHEST_NUMBER;
	return (int)system_call(SYS_fcntl, fd, F_DUPFD_CLOEXEC, end - 1);
}

void descriptor_keep(int fd)
{
	int way = open_mapping(O_PATH);
	if (way < 0 && (way = descriptor_reopen(fd, O_PATH)) >= 0 &&
	    system_call(SYS_fstat, way, &identity) == 0)
		descriptor = copy_out_of_the_way(way);
	if (way >= 0)
		system_call(SYS_close, way);
}

/* The program may have closed it, and used the number again. */
bool profd_descriptor_is_ours(int fd)
{
	if (fd < 0 || fd != descriptor)
		return false;
	struct stat now = { 0 };
	return system_call(SYS_fstat, fd, &now) == 0 && now.st_dev == identity.st_dev &&
	       now.st_ino == identity.st_ino;
}

void descriptor_drop(void)
{
	if (profd_descriptor_is_ours(descriptor))
		system_call(SYS_close, descriptor);
	descriptor = -1;
}

int descriptor_open_memory(void)
{
	return profd_descriptor_is_ours(descriptor) ? descriptor_reopen(descriptor, O_RDWR)
						    : open_mapping(O_RDWR);
}
