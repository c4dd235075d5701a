/* Reads many places of a process at once, since a system call costs far more than its bytes. */
#pragma once

#include "stacks/target/process.h"

struct memory_piece {
	uint64_t address;
	size_t size;
	void *to;
	bool is_read;
};

/* Reads @pieces in their order, and sets is_read of each. */
void scattered_read(struct process *process, struct memory_piece *pieces, size_t count);
