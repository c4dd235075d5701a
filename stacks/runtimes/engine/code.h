/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Where a process's code may be its engine's. BPF and the host both compile this. */
#pragma once

#include "stacks/runtimes/engine/walk.h"

/* Code past these is walked a frame at a time, by the host. */
#define ENGINE_RANGES 32

struct engine_code {
	/* Those that are not needed are empty, and come last. */
	struct engine_range {
		uint64_t start, size;
		/* Of its start; 0 for code that has no file. */
		uint64_t file_address;
	} ranges[ENGINE_RANGES];
};

/* The range that holds @address, counted from 1; or 0. */
READER_INLINE uint32_t engine_code_find(const struct engine_code *code, uint64_t address)
{
	for (uint32_t i = 0; i < ENGINE_RANGES && code->ranges[i].size; i++)
		if (address - code->ranges[i].start < code->ranges[i].size)
			return i + 1;
	return 0;
}

/* Whether @code holds the cursor of @walk. If so, it sets the walk's file_address. */
READER_INLINE bool engine_code_holds(const struct engine_code *code, struct engine_walk *walk)
{
	uint32_t found = engine_code_find(code, cursor_address(&walk->cursor));
	const struct engine_range *range = &code->ranges[(found - 1) % ENGINE_RANGES];
	walk->file_address =
		range->file_address ? range->file_address + walk->cursor.ip - range->start : 0;
	return found;
}
