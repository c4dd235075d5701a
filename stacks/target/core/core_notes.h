/* What a core file says of its process: the threads, the signal, the files and the arguments. */
#pragma once

#include "stacks/target/core/core_file.h"

/* Fills in @core from the @size bytes of notes at @offset. False where they are damaged. */
bool core_notes_read(struct core_file *core, uint64_t offset, uint64_t size);

/* As procfs_arguments(). */
char **core_notes_arguments(struct core_file *core);

/* Names and values in notes are padded. */
static inline uint64_t note_padded(uint64_t size, uint64_t alignment)
{
	return (size + alignment - 1) / alignment * alignment;
}
