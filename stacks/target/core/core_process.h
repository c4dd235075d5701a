/* The process that a core file holds, with its memory and its code, for stack_build(). */
#pragma once

#include "base/notes.h"
#include "stacks/target/core/core_file.h"
#include "stacks/target/process.h"

struct core_search {
	struct image_store *images;
	/* Ends with NULL, or is NULL. */
	const char *const *symbol_folders;
	/* May become NULL, together with the next. */
	struct notes *notes;
	/* Unless NULL, asked for a file that this machine lacks. Gives a path to free, or NULL. */
	char *(*download)(const struct build_id *build_id, char **problem);
};

typedef struct core_process {
	/* First, so that it finds the rest. */
	struct image_finder finder;
	struct core_file *core;
	/* A file is looked for at the first use of its code, so this may change until then. */
	struct core_search search;
	/* It has ended, and its pid may be a stranger's: nothing may be asked of procfs about it.
	 */
	struct process *process;
	struct target_memory *memory;
	/* Of struct loaded_file; and for each of the core's mappings, the one it is of, or NULL. */
	GPtrArray *files, *file_of_mapping;
} core_process;

/* Takes @core. What @search points to must outlive it. */
struct core_process *core_process_new(struct core_file *core, const struct core_search *search);
/* After the last use of its process's memory and mappings. */
void core_process_free(struct core_process *dead);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(core_process, core_process_free)
