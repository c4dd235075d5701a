/* A target's memory, wherever it lies: in a live process, a copy or a core file. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct memory_range {
	uint64_t start, size;
	const uint8_t *bytes;
};

struct target_memory {
	/* Returns the number of bytes, which is short or 0 where no more can be read. It may move
	 * the window. */
	size_t (*read)(struct target_memory *memory, uint64_t address, void *to, size_t size);
	/* Bytes that are at hand, so that a walk reads most words without a call. */
	struct memory_range window;
};

static inline bool memory_range_holds(const struct memory_range *range, uint64_t address,
				      size_t size)
{
	return range->size >= size && address - range->start <= range->size - size;
}

static inline bool target_memory_read(struct target_memory *memory, uint64_t address, void *to,
				      size_t size)
{
	return memory->read(memory, address, to, size) == size;
}

/* A word_reader; @data is a struct target_memory. */
static inline bool target_memory_word(void *data, uint64_t address, uint64_t *word)
{
	struct target_memory *memory = data;
	if (!memory_range_holds(&memory->window, address, sizeof(*word)))
		return target_memory_read(memory, address, word, sizeof(*word));
	memcpy(word, memory->window.bytes + (address - memory->window.start), sizeof(*word));
	return true;
}

/* Ranges that were copied at one instant. */
struct copied_memory {
	struct target_memory memory;
	/* The thread's stack comes first. Those that are not needed are empty. */
	struct memory_range ranges[16];
	bool has_read_others;
};

/* Call it once the ranges are set. */
struct target_memory *copied_memory_open(struct copied_memory *copy);

/* Reads another memory in blocks, for a walk. It keeps what it has last read, so it is good only
 * while that stays the same. */
struct buffered_memory {
	struct target_memory memory, *source;
	uint8_t bytes[8 << 10];
};

struct target_memory *buffered_memory_open(struct buffered_memory *buffer,
					   struct target_memory *source);

/* A /proc/PID/mem that another has opened, for a reader without the right to trace. */
struct descriptor_memory {
	struct target_memory memory;
	int descriptor;
};

struct target_memory *descriptor_memory_open(struct descriptor_memory *file, int descriptor);
