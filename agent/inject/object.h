/* Finds the words through which one object reaches the routed functions. */
#pragma once

#include <stdint.h>

#include "agent/inject/routes.h"

struct slot {
	void **word;
	struct route *route;
	/* What it held before the wrapper: the original, or a stub that would be bound to that. */
	void *old;
	/* The program may see the value, and not only call it. So it is never changed. */
	bool is_address;
	/* It is one of malloc()'s kin in a file whose calls of free() cannot be routed. */
	bool is_left_out;
	/* If direct calls go through it too: their stub, and a free word that this could use. */
	uint8_t *stub;
	void **spare;
};

/* Fills in at most @room slots, and returns how many. Hold the loader's locks. */
size_t object_find_slots(const struct dl_phdr_info *info, struct slot *slots, size_t room);
