/* Opens paths that a target controls: never a FIFO or a device, and never outside its root. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "base/clock.h"

/* Stands for profd's own root and working folder. */
#define OWN_ROOT (-1)

/* An O_PATH descriptor of whatever lies at @path under @root, or -1 with errno set. */
int open_path(int root, const char *path);

/* A read-only descriptor of the regular file at @path under @root, or -1 with errno set. */
int open_regular_file(int root, const char *path);

/* Whether keeping @fd, which was just opened, leaves about @reserve descriptors free. */
bool may_keep_descriptor(int fd, unsigned reserve);

/* To the most that is allowed. */
void raise_descriptor_limit(void);

/* When a file was last written, in nanoseconds since 1970. */
static inline uint64_t time_of_change(const struct stat *status)
{
	return (uint64_t)status->st_mtim.tv_sec * SECOND + (uint64_t)status->st_mtim.tv_nsec;
}
