/* The host's way to a thread, for the readers of engines. */
#pragma once

#include "stacks/runtimes/engine/walk.h"
#include "stacks/target/memory.h"

struct engine_source {
	struct target_memory *stack, *memory;
};

static inline bool engine_read(struct engine_source *source, void *to, uint64_t size,
			       uint64_t address)
{
	if (target_memory_read(source->memory, address, to, size))
		return true;
	memset(to, 0, size);
	return false;
}

static inline bool engine_read_stack(struct engine_source *source, uint64_t address, uint64_t *word)
{
	if (address % sizeof(*word) == 0 && target_memory_word(source->stack, address, word))
		return true;
	*word = 0;
	return false;
}
