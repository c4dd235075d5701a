/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Takes a thread's whole user stack, whatever has triggered that. */
#pragma once

#include "collectors/bpf/engine.bpf.h"
#include "collectors/bpf/managed.bpf.h"

#define KERNEL_STACK_SIZE (DEEPEST_KERNEL_STACK * sizeof(uint64_t))

static __always_inline void walk_user_stack(struct walk *walk, uint32_t index, bool is_poll,
					    engine_set engines)
{
	struct walker *walker = walk->walker;
	bool has_tables = tables_are_fresh(walker, walk->task);
	if (!has_tables) {
		update_runtime(walk, index, is_poll);
		if (engines)
			update_engine(walk, index, engines);
		has_tables = settings.frame_pointers_only || find_tables(walker, walk->task);
	}
	begin_native_walk(walker, has_tables);
	if (has_tables && engines)
		walk_with_engine(walk, index, is_poll, engines);
	else if (has_tables)
		walk_native_frames(walk, is_poll);
	take_managed_frames(walk, index, is_poll);
}

/* For the running thread. False where the ring is full. */
static __always_inline bool send_own_stack(struct walk *walk)
{
	struct walker *walker = walk->walker;
	struct stack_record *record = &walker->record;
	if (record->end == WALK_GOES_ON || settings.keeps_registers) {
		read_registers(walker, walk->task);
		if (send_in_detail(walk, false, true, 0) == SENT)
			return true;
		if (record->end == WALK_GOES_ON)
			record->end = WALK_UNREADABLE;
	}
	tell_origin(record, walk->task);
	return send_plain(walker);
}
