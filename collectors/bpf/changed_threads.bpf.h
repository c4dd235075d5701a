/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Lists the threads of one process that need a poll. The task iterator looks each thread up by its
 * id, which costs three times as much as this walk along the process's own list. */
#pragma once

#include "collectors/bpf/filter.bpf.h"

struct thread_listing {
	struct seq_file *output;
	const struct list_head *head, *node;
};

/* Differs once a thread has run or was woken. Never 0. */
static __always_inline uint64_t poll_mark(uint32_t tid, uint64_t switches, uint32_t state)
{
	return ((uint64_t)tid << 40 ^ switches << 16 ^ state) + 1;
}

static __always_inline uint64_t *last_poll_mark(uint32_t tid)
{
	uint32_t index = tid % POLL_MARKS;
	return bpf_map_lookup_elem(&poll_marks, &index);
}

static long list_if_changed(uint32_t index, struct thread_listing *listing)
{
	const struct list_head *node = listing->node;
	if (!node || node == listing->head)
		return 1;
	listing->node = BPF_CORE_READ(node, next);
	const struct task_struct *task =
		(const void *)node - bpf_core_field_offset(struct task_struct, thread_node);
	uint32_t state = BPF_CORE_READ(task, __state), tid = BPF_CORE_READ(task, pid);
	uint64_t switches = BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw);
	const uint64_t *last_mark = last_poll_mark(tid);
	if (state && last_mark && *last_mark == poll_mark(tid, switches, state))
		return 0;
	if (settings.pid_namespace)
		tid = number_in_namespace((uint64_t)BPF_CORE_READ(task, thread_pid));
	bpf_seq_write(listing->output, &tid, sizeof(tid));
	return 0;
}

static __always_inline void list_process(struct task_struct *leader, struct seq_file *output)
{
	const struct signal_struct *shared = BPF_CORE_READ(leader, signal);
	struct thread_listing listing = { output, &shared->thread_head,
					  BPF_CORE_READ(shared, thread_head.next) };
	bpf_loop(HIGHEST_PID, list_if_changed, &listing, 0);
}
