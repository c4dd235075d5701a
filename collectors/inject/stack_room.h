/* Finds whether a thread stands on the stack that it was born with, and has room left there. */
#pragma once

#include "collectors/inject/safe_point.h"

/* For the signal frame, the loader, an allocator and the agent's start. */
#define STACK_ROOM (48u << 10)

/* @maps is the text of the target's maps file. Without the thread pointer in @registers, it goes by
 * the mappings alone, which can only rule a thread out. */
enum obstacle stack_room_check(struct inject_target *target, const char *maps,
			       const struct registers *registers);
