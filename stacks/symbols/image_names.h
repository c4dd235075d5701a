/* Names the addresses of one file from the best source that has them. It needs only a path and a
 * build id, so it serves as well for a recording from another machine. */
#pragma once

#include "stacks/symbols/name_pool.h"
#include "stacks/target/image/debug_file.h"

/* Belongs to the pool's thread. */
typedef struct image_names image_names;

/* Debug files that the search would not find. Either may be NULL. */
struct downloaded_files {
	struct elf_file *debug_file, *alternate;
};

/* What @search points to, and @pool, must outlive the result. @downloaded may be NULL. */
struct image_names *image_names_open(const struct debug_search *search,
				     const struct downloaded_files *downloaded,
				     bool leave_out_inlined, struct name_pool *pool);
void image_names_free(struct image_names *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(image_names, image_names_free)

/* Whether a debug file would add to what was found on this machine. */
bool image_names_lack_debug_file(const struct image_names *names);

/* Cause and cure where the file's own tables do not check out; else NULL. */
const char *image_names_problem(const struct image_names *names);

enum name_detail { NAMES_LINES, NAMES_FUNCTIONS, NAMES_EXPORTS };

/* The most that the files on this machine can tell. */
enum name_detail image_names_detail(const struct debug_search *search);

/* Always gives a name, if only a made-up one. */
void image_names_find(struct image_names *names, struct file_address address,
		      struct frame_name *name);

/* Where the function that holds @address lies. False where nothing tells. */
bool image_names_find_bounds(struct image_names *names, struct file_address address,
			     struct range *bounds);

/* False once a file was written to: the names found since the last call are then void. */
bool image_names_are_unchanged(const struct image_names *names);

/* The made-up name that stands for all of the file at @path. */
void name_whole_file(struct name_pool *pool, const char *path, struct frame_name *name);
