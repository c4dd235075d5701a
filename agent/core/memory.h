/* The memfd, and the agent's mappings of it. Of each large part only the start is mapped, until
 * more is needed: address space counts against the program's limits. */
#pragma once

#include "agent/core/agent.h"

enum {
	PART_CONTEXTS,
	PART_STATE,
	PART_FIRST_AREA,
	PART_COUNT = PART_FIRST_AREA + ABI_LISTENER_COUNT
};

#define VIEW_LIMIT 3
#define FIRST_TABLE_VIEW (256 << 10)
#define FIRST_AREA_VIEW (2 << 20)

struct memory {
	/* Mapped up to its `reserved`. */
	struct abi_control *control;
	/* Ever longer mappings of each part. A writer may still use a shorter one, so all stay. */
	uint8_t *_Atomic views[PART_COUNT][VIEW_LIMIT];
};

struct view {
	uint8_t *start;
	size_t size;
};

/* Makes fresh shared memory, and points agent.control and the event sites at it. Returns the
 * memfd, for the caller to close. In a child, @parent gets what was mapped until now.
 * On failure it changes nothing, and returns a negated errno: -EPERM where a call is forbidden. */
int memory_create(struct memory *parent);

/* Lets recordings find the memory. */
void memory_publish(void);

/* In a child: lets go of the parent's memory. If the fork came from a signal handler, the call that
 * it interrupted may still write there, so @in_use puts scratch memory in its place. */
void memory_leave_parent(struct memory *parent, bool in_use);

/* The longest mapping of a part, which may be empty. NULL stands for the process's own memory. */
struct view memory_view(const struct memory *memory, unsigned part);

/* Maps more of a part: through the memfd, or through the other mappings if @fd is negative.
 * False where that cannot be done, or all is mapped. */
bool memory_grow(unsigned part, int fd);

/* The start of a mapping of the part's first @size bytes, or NULL. */
uint8_t *memory_reach(unsigned part, size_t size);

/* Takes a lock on one byte, without waiting. */
bool memory_lock(int fd, unsigned byte);
