/* An ELF file that a core's process had loaded, known by its first page, which the core holds. */
#pragma once

#include "stacks/target/core/core_process.h"
#include "stacks/target/image/elf_file.h"

struct loaded_file {
	/* The mapping of its header. */
	const struct core_mapping *first;
	/* What to add to a file address to get the process's. */
	uint64_t load_address;
	/* NULL until loaded_file_image(). */
	struct image *image;
	uint32_t segment_count;
	Elf64_Phdr segments[];
};

/* To be freed with g_free(). NULL unless @mapping starts with an ELF header. */
struct loaded_file *loaded_file_read(struct core_file *core, const struct core_mapping *mapping);

/* Whether @mapping is one that the loader made for @file. */
bool loaded_file_has(const struct loaded_file *file, const struct core_mapping *mapping);

/* Whether @mapping, which has @file's path, shows its code. If so, sets what to add to a file
 * address to get the one in that mapping. A program may map its code a second time, as V8 does. */
bool loaded_file_finds_code(const struct loaded_file *file, const struct core_mapping *mapping,
			    uint64_t *load_address);

/* Never NULL: where no file can be proved to be the one, the image has a problem. */
struct image *loaded_file_image(struct loaded_file *file, struct core_file *core,
				struct core_search *sources);
