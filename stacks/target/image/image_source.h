/* What an image is made from: for the store that makes it, and for the thread that names it. */
#pragma once

#include "stacks/target/image/debug_file.h"
#include "stacks/target/image/image.h"

/* Copies @facts, and adds those of @file, whose reference it takes. That is NULL where there is a
 * problem. @root and @symbol_folders must outlive the image. */
struct image *image_new(struct image_facts facts, struct elf_file *file, int root,
			const char *const *symbol_folders);
void image_free(struct image *image);

/* Any thread may call these. The file is NULL where the image has a problem. */
struct elf_file *image_file(const struct image *image);
struct debug_search image_debug_search(const struct image *image);
