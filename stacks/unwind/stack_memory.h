/* The part of a target's stack that a walk may read. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct stack_memory {
	uint64_t start, size;
	const uint8_t *bytes;
	/* Moves the three above onto @address. NULL where they are all that there is. */
	bool (*fetch)(struct stack_memory *memory, uint64_t address);
	/* The return addresses that the kernel found by frame pointers, if it has looked. */
	const uint64_t *chain;
	uint32_t chain_length;
};

static inline bool stack_memory_holds(const struct stack_memory *memory, uint64_t address)
{
	return memory->size >= 8 && address - memory->start <= memory->size - 8;
}

/* A word_reader; @data is a struct stack_memory. */
static inline bool stack_memory_read(void *data, uint64_t address, uint64_t *word)
{
	struct stack_memory *memory = data;
	if (!stack_memory_holds(memory, address) &&
	    !(memory->fetch && memory->fetch(memory, address) &&
	      stack_memory_holds(memory, address)))
		return false;
	memcpy(word, memory->bytes + (address - memory->start), sizeof(*word));
	return true;
}
