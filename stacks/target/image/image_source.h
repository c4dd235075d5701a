/* What an image is made from: for the store that makes it, and for the thread that names it. */
#pragma once

#include "stacks/target/image/debug_file.h"
#include "stacks/target/image/image.h"

struct image_origin {
	uint32_t index;
	const char *path;
	/* The image takes this reference. NULL where there is a problem. */
	struct elf_file *file;
	uint64_t archive_offset;
	/* Used only where there is no file. */
	struct build_id build_id;
	const char *problem;
	/* These two must outlive the image. */
	int root;
	const char *const *symbol_folders;
};

struct image *image_new(const struct image_origin *origin);
void image_free(struct image *image);

/* Any thread may call these. The file is NULL where the image has a problem. */
struct elf_file *image_file(const struct image *image);
struct debug_search image_debug_search(const struct image *image);
