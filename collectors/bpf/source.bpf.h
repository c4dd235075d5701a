/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* BPF's way to a thread, for the readers of runtimes. */
#pragma once

#include "collectors/bpf/maps.bpf.h"

struct managed_source {
	struct managed_walker *walker;
	struct task_struct *task;
	/* Always a constant, so each program has only its own way to read. */
	bool is_poll;
};

/* Makes a callback of bpf_loop() for each way, from an inline function of an index and a source. */
#define MANAGED_CALLBACK(name, step, is_poll)                                                   \
	static long name(uint32_t index, struct managed_source *source)                         \
	{                                                                                       \
		return step(index,                                                              \
			    &(struct managed_source){ source->walker, source->task, is_poll }); \
	}
#define MANAGED_CALLBACKS(step)                            \
	MANAGED_CALLBACK(step##_in_interrupt, step, false) \
	MANAGED_CALLBACK(step##_in_poll, step, true)

/* Passes a copy, since the compiler forgets the constant in what a helper may write. */
#define managed_loop(count, step, source)                                         \
	bpf_loop(count, (source)->is_poll ? step##_in_poll : step##_in_interrupt, \
		 &(struct managed_source){ (source)->walker, (source)->task }, 0)

static __always_inline bool managed_read(struct managed_source *source, void *to, uint64_t size,
					 uint64_t address)
{
	const void *from = (const void *)address; // NOLINT(performance-no-int-to-ptr)
	return !(source->is_poll ? bpf_copy_from_user_task(to, size, from, source->task, 0)
				 : bpf_probe_read_user(to, size, from));
}

static __always_inline bool managed_is_own_thread(struct managed_source *source,
						  const struct managed_walk *walk, uint64_t state,
						  uint64_t thread_pointer)
{
	return thread_pointer == walk->thread_pointer;
}
