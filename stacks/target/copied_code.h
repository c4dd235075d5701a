/* Code that a program has copied from its file into other memory at the same address, as loaders
 * do to get huge pages. It counts as the file's only while the target's memory shows that. */
#pragma once

#include "stacks/target/process.h"

/* Quick. Ask once @mapping has its own image, if it has one. */
bool copied_code_is_possible(const struct process *process, const struct mapping *mapping);

/* Gives @mapping the image of the file whose code it holds, if any. Reads all that code. */
void copied_code_find(struct process *process, struct mapping *mapping,
		      const struct file_holder *holder);

/* Compares a copy again. One that can no longer be read is taken to have stayed as it was. */
bool copied_code_still_matches(struct mapping *mapping, const struct file_holder *holder);

/* A copy may be larger than the file's code. @offset is an address with the mapping's bias. */
static inline bool copied_code_holds(const struct mapping *mapping, uint64_t offset)
{
	const struct image_facts *facts = image_facts(mapping->image);
	return offset >= facts->code_start.value && offset < facts->code_end.value;
}

void loaded_files_free(struct loaded_files *files);
