/* Reads the process's own memory for a runtime's reader, and never faults. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "arch/machine.h"

#define PROBED_PAGES 128
#define COPIED_PAGES 16

/* What it knows of pages holds for one walk. */
struct managed_source {
	/* No other thread can unmap what is read next, so a page that could be read is read in
	 * place. Otherwise the kernel copies it. */
	bool is_stable;
	uint64_t probed[PROBED_PAGES], copied[COPIED_PAGES];
	uint8_t copies[COPIED_PAGES][SMALLEST_PAGE];
};

/* Starts a walk. */
void own_memory_forget(struct managed_source *source);

/* As stacks/runtimes/managed/frames.h asks. */
bool managed_read(struct managed_source *source, void *to, uint64_t size, uint64_t address);
