/* A map's memory, shared with the programs. */
#pragma once

#include <stdint.h>
#include <sys/mman.h>

struct shared_words {
	uint64_t *words;
	uint32_t count;
};

static inline void shared_words_unmap(struct shared_words *shared)
{
	if (shared->words)
		munmap(shared->words, shared->count * sizeof(uint64_t));
}
