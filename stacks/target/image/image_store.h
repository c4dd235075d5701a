/* Finds the very file that a target has mapped, whatever became of its path, and keeps it open. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "stacks/target/image/image.h"

/* An executable mapping as the kernel describes it. */
struct mapped_file {
	/* "[vdso]" for the vdso. Without the kernel's " (deleted)". */
	const char *path;
	dev_t device;
	uint64_t inode;
	/* Tells apart the files that have had this inode; 0 where unknown. */
	uint32_t generation;
	struct process_address start, end;
	/* When it was mapped, on CLOCK_MONOTONIC; 0 where unknown. An inode that was written
	 * since then proves nothing. */
	uint64_t time;
};

static inline uint64_t mapped_file_size(const struct mapped_file *mapped)
{
	return mapped->end.value - mapped->start.value;
}

/* Whose mapping it is. */
struct file_holder {
	/* A thread of the process, live if any is. The process may be gone, and its id reused. */
	pid_t tid;
	/* Or NULL. */
	struct target_memory *memory;
	/* An O_PATH descriptor of its root folder, or of its nearest known ancestor's; or -1. */
	int root;
	/* Where the mapping starts in the file. */
	uint64_t file_offset;
	/* When it was seen to run that code; 0 for now. */
	uint64_t time;
};

struct elf_file;
typedef struct image_store image_store;

/* @symbol_folders ends with NULL, or is NULL. */
struct image_store *image_store_new(const char *const *symbol_folders);
void image_store_free(struct image_store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(image_store, image_store_free)

/* Whether a later look at the same mapping may find a better image than @image. */
bool image_store_may_find_later(const struct image *image);

/* Never NULL: where no file can be proved to be @mapped, the image has a problem. Never blocks on a
 * FIFO or a device. Quick for a file that was found before. */
struct image *image_store_find(struct image_store *store, const struct mapped_file *mapped,
			       const struct file_holder *holder);

/* The image of a @file that the caller has proved. Debug files are also looked for under @root. */
struct image *image_store_add(struct image_store *store, struct elf_file *file, const char *path,
			      int root, uint64_t archive_offset);
/* An image for the file at @path that has only @problem to tell. @build_id may be NULL. */
struct image *image_store_add_unreadable(struct image_store *store, const char *path,
					 const struct build_id *build_id, const char *problem);
