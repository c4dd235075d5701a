/* Shows the agent's descriptor as closed, to a shell that is about to use its number and to a
 * program that lists what it has open. The kernel already refuses to read or write it. */
#include "agent/core/descriptor.h"
#include "agent/wrappers/next.h"

static int hide(int fd)
{
	return unlikely(profd_descriptor_is_ours(fd)) ? -1 : fd;
}

#define FCNTL(name)                                                                   \
	PROFD_API int wrap_##name(int fd, int command, long argument) __asm__(#name); \
	int wrap_##name(int fd, int command, long argument)                           \
	{                                                                             \
		__typeof__(&wrap_##name) next = NEXT_NAMED(#name);                    \
		return next(hide(fd), command, argument);                             \
	}

#define FSTAT(name)                                                                 \
	PROFD_API int wrap_##name(int fd, void *status) __asm__(#name);             \
	int wrap_##name(int fd, void *status)                                       \
	{                                                                           \
		return ((int (*)(int, void *))NEXT_NAMED(#name))(hide(fd), status); \
	}

/* What fstat() is in programs that were built before glibc 2.33. */
#define OLD_FSTAT(name)                                                                       \
	PROFD_API int wrap_##name(int version, int fd, void *status) __asm__("__" #name);     \
	int wrap_##name(int version, int fd, void *status)                                    \
	{                                                                                     \
		return ((int (*)(int, int, void *))NEXT_NAMED("__" #name))(version, hide(fd), \
									   status);           \
	}

FCNTL(fcntl)
FCNTL(fcntl64)
FSTAT(fstat)
FSTAT(fstat64)
OLD_FSTAT(fxstat)
OLD_FSTAT(fxstat64)
