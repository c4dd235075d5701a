/* Bytes of a file that somebody else may cut at any moment. What was cut off reads as zeros,
 * provided that the reading thread does not block SIGBUS. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Zeroed memory that costs nothing until it is touched. At least one zero follows its end, so
 * every string in it ends. */
typedef struct file_view {
	uint8_t *bytes;
	size_t size;
} file_view;

bool file_view_reserve(struct file_view *view, size_t size);

/* Shows @size bytes from @offset of @fd at @position in @view. Both must lie equally far into a
 * page, and the pages at both ends are overwritten whole. */
bool file_view_place(struct file_view *view, size_t position, int fd, uint64_t offset, size_t size);

/* Both of the above, for one range. */
bool file_view_map(struct file_view *view, int fd, uint64_t offset, size_t size);

void file_view_clear(struct file_view *view);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(file_view, file_view_clear)

bool file_read_exactly(int fd, void *buffer, size_t size, uint64_t offset);
/* The same into new memory, with a zero behind the bytes; or NULL. */
void *file_read_new(int fd, size_t size, uint64_t offset);
