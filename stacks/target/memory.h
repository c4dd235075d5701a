/* A target's memory, wherever it lies: in a live process, which does not notice, or in a copy. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/types.h>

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

/* A word_reader; @data is a struct target_memory. */
static inline bool target_memory_word(void *data, uint64_t address, uint64_t *word)
{
	struct target_memory *memory = data;
	if (!memory_range_holds(&memory->window, address, sizeof(*word)))
		return memory->read(memory, address, word, sizeof(*word)) == sizeof(*word);
	memcpy(word, memory->window.bytes + (address - memory->window.start), sizeof(*word));
	return true;
}

/* Ranges that were copied at one instant. */
struct copied_memory {
	struct target_memory memory;
	/* The thread's stack comes first. Those that are not needed are empty. */
	struct memory_range ranges[3];
};

/* Call it once the ranges are set. */
struct target_memory *copied_memory_open(struct copied_memory *copy);

/* The memory of the process that has the thread @tid. It keeps what it has last read, so it is
 * good only while that stays the same. */
struct live_memory {
	struct target_memory memory;
	pid_t tid;
	uint8_t bytes[2 * 4096];
};

struct target_memory *live_memory_open(struct live_memory *live, pid_t tid);

/* Of the process that has the thread @tid. Returns the number of bytes, which is short where the
 * mapping ends; or -1 with errno set. */
ssize_t process_memory_read(pid_t tid, uint64_t address, void *to, size_t size);

/* For a process that has one target and no right to read it: all reads go to @descriptor, the
 * target's /proc/PID/mem, which another has opened. Call it once, before any thread starts. */
void process_memory_use(int descriptor);
