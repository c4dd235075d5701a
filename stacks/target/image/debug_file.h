/* Finds, on this machine, the separate files that hold an ELF file's debug information.
 * Each is proved by a build id or a checksum. Any thread may call these. */
#pragma once

#include "stacks/target/image/elf_file.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

struct debug_search {
	/* The file whose debug file is wanted, as the target saw it. */
	const char *path;
	const struct build_id *build_id;
	/* NULL where it could not be read. */
	struct elf_file *file;
	/* The target's root folder, or OWN_ROOT. */
	int root;
	/* Ends with NULL, or is NULL. */
	const char *const *symbol_folders;
};

typedef bool debug_file_filter(const struct elf_file *candidate);

/* The first debug file that passes @is_useful, or NULL. */
struct elf_file *debug_file_find(const struct debug_search *search, debug_file_filter *is_useful);

/* Reads which file holds what dwz moved out of @debug_file. @name is to be freed. */
bool debug_file_read_alternate_link(const struct elf_file *debug_file, char **name,
				    struct build_id *build_id);
struct elf_file *debug_file_find_alternate(const struct debug_search *search,
					   const struct elf_file *debug_file, const char *name,
					   const struct build_id *build_id);
