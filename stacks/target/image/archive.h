/* An ELF file that is mapped from inside another file: a zip, APK or jar that stores it at a page
 * boundary, or any bundle of that kind. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct archive_member {
	uint64_t offset, size;
};

/* False for the files in which runtimes keep code of their own, and map it piece by piece. */
bool archive_may_hold_code(int fd, const char *path);

/* The ELF file of which a mapping of @size bytes from @file_offset on shows a segment. */
bool archive_find_member(int fd, uint64_t file_offset, uint64_t size,
			 struct archive_member *member);

/* "@path!/NAME", or "@path!OFFSET" where no zip header gives the name. Free it. */
char *archive_member_path(int fd, const char *path, const struct archive_member *member);

/* A descriptor of a copy in memory, which is a file like any other; or -1. */
int archive_copy_member(int fd, const struct archive_member *member);
