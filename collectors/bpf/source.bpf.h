/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* BPF's way to a thread, for the readers of runtimes. */
#pragma once

#include "collectors/bpf/maps.bpf.h"

/* It lies on the stack, where the verifier follows its values. */
struct managed_source {
	struct managed_walker *walker;
	struct task_struct *task;
	uint64_t is_poll;
};

static __noinline bool managed_read(struct managed_source *source, void *to, uint64_t size,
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
