/* How profd has a running program's calls led through the agent. It loads the library with
 * RTLD_NOW | RTLD_GLOBAL, takes a slot, and has a thread of the program call the function. */
#pragma once

#include <linux/futex.h>

#include "agent/abi/layout.h"

#define ROUTING_LIBRARY "libprofd-inject.so"
/* `void (void)`. It routes if a listener wants that, and else undoes the routing. It never sleeps
 * or allocates, but waits for the loader's locks. */
#define ROUTING_FUNCTION "profd_route"

/* In abi_header.routing. */
enum abi_routing {
	/* The process does not have the library. */
	ABI_ROUTING_ABSENT,
	ABI_ROUTING_DORMANT,
	ABI_ROUTING_ON,
	/* Undone, since the program set no_new_privs or a seccomp filter. */
	ABI_ROUTING_CONFINED,
	/* Refused: the program may have a filter that no wrapper would see. */
	ABI_ROUTING_UNSEEN_FILTER,
	/* Refused: the loader's locks were not found. */
	ABI_ROUTING_UNKNOWN_LOADER,
	ABI_ROUTING_SANITIZER,
};

/* Whether the slot is held, or kept for a recording on its way, that wants the calls routed. */
static inline bool abi_wants_routing(const struct abi_listener *listener)
{
	uint32_t phase = atomic_load(&listener->phase), life = atomic_load(&listener->life);
	bool is_held = phase == ABI_PHASE_ACTIVE && life & FUTEX_TID_MASK;
	return (is_held || phase == ABI_PHASE_STARTING) && !(life & FUTEX_OWNER_DIED) &&
	       listener->settings.flags & ABI_ROUTES;
}
