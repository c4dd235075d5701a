/* Opens a file as the image of a process that has mapped it and is gone. */
#pragma once

#include <sys/stat.h>

#include "stacks/target/image/image_store.h"
#include "tests/unit/suite.h"

static const struct file_holder gone = { .tid = -1, .root = -1 };

static inline struct mapped_file by_inode(const char *path)
{
	struct stat status;
	ck_assert_int_eq(stat(path, &status), 0);
	return (struct mapped_file){ .path = path,
				     .device = status.st_dev,
				     .inode = status.st_ino };
}

static inline struct image *image_at(struct image_store *store, const char *path)
{
	struct mapped_file mapped = by_inode(path);
	return image_store_find(store, &mapped, &gone);
}
