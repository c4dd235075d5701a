/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Fills a record and sends it, with a copy of the stack where the host is to finish the walk. */
#pragma once

#include "collectors/bpf/copy.bpf.h"
#include "collectors/bpf/filter.bpf.h"
#include "collectors/bpf/probed_code.bpf.h"

/* The host drains by itself ten times a second, and is woken only for more than this. */
#define WAKING_BACKLOG (256u << 10)
#define BYTES_BETWEEN_CHECKS (32u << 10)

static __always_inline void begin_record(struct stack_record *record, struct task_struct *task,
					 uint32_t pid, uint32_t flags)
{
	record->time = bpf_ktime_get_ns() + settings.clock_offset;
	record->pid = pid;
	record->tid = task_tid(task);
	record->flags = flags;
	record->kernel_depth = record->user_depth = 0;
	record->end = WALK_REACHED_ROOT;
}

static __always_inline void keep_kernel_frames(struct walker *walker, long size)
{
	walker->record.kernel_depth = size > 0 ? size / sizeof(uint64_t) : 0;
	/* An ordinary user learns that the thread was in the kernel, and not where. */
	if (settings.owner != NO_OWNER) {
		walker->record.kernel_depth = 1;
		walker->addresses[0] = 0;
	}
}

#define MOST_HIERARCHIES 24

/* A css_set lists its cgroup in each hierarchy. 0 where there is none. */
__noinline uint32_t cgroup_in_v1(uint64_t css_set)
{
	if (!settings.tells_origins)
		return 0;
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	const struct list_head *head =
		(const void *)(css_set + bpf_core_field_offset(struct css_set, cgrp_links));
	const struct list_head *node = BPF_CORE_READ(head, next);
#pragma nounroll
	for (int i = 0; i < MOST_HIERARCHIES && node != head;
	     i++, node = BPF_CORE_READ(node, next)) {
		const struct cgrp_cset_link *link =
			(const void *)node -
			bpf_core_field_offset(struct cgrp_cset_link, cgrp_link);
		if ((uint32_t)BPF_CORE_READ(link, cgrp, root, hierarchy_id) ==
		    settings.cgroup_hierarchy)
			return BPF_CORE_READ(link, cgrp, kn, id);
	}
	return 0;
}

static __always_inline uint32_t task_cgroup(struct task_struct *task)
{
	return settings.cgroup_hierarchy ? cgroup_in_v1((uint64_t)BPF_CORE_READ(task, cgroups))
					 : task->cgroups->dfl_cgrp->kn->id;
}

/* After the walk, which needs the fp that this replaces. */
static __always_inline void tell_origin(struct stack_record *record, struct task_struct *task)
{
	if (settings.tells_origins)
		record->origin = (struct origin){ task_owner(task), task_cgroup(task) };
}

static __always_inline void read_registers(struct walker *walker, struct task_struct *task)
{
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	const void *saved = (const void *)bpf_task_pt_regs(task);
	bpf_probe_read_kernel(&walker->details.registers, sizeof(struct kernel_registers), saved);
	if (settings.hits.has_probes)
		move_out_of_probe(&walker->details.registers, read_kernel_word(&task));
}

static __always_inline void start_at(struct walker *walker, const struct kernel_registers *saved)
{
	walker->cursor = cursor_from_kernel(saved);
	walker->record.ip = walker->cursor.ip;
	walker->record.sp = walker->cursor.sp;
	walker->record.fp = walker->cursor.fp;
	walker->go = (struct go_thread){ .g = kernel_go_g(saved) };
}

/* For a thread that is in the kernel: starts at where it entered. */
static __always_inline void start_at_entry(struct walker *walker, struct task_struct *task)
{
	read_registers(walker, task);
	start_at(walker, &walker->details.registers);
	/* Kernel threads, exits, execs that have no program yet, and io_uring's workers. */
	if (!task->mm || !task->mm->end_code || !walker->record.ip)
		walker->record.flags |= RECORD_KERNEL_ONLY;
}

static __always_inline uint64_t waking_flag(uint64_t backlog)
{
	return backlog > WAKING_BACKLOG ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}

static __always_inline uint64_t record_size(const struct stack_record *record)
{
	uint64_t depth = depth_of(record);
	barrier_var(depth);
	return sizeof(*record) + (depth < DEEPEST_STACK ? depth : DEEPEST_STACK) * sizeof(uint64_t);
}

static __always_inline bool send_plain(struct walker *walker)
{
	uint64_t size = record_size(&walker->record), backlog = 0;
	walker->unchecked_bytes += size;
	if (walker->unchecked_bytes > BYTES_BETWEEN_CHECKS) {
		walker->unchecked_bytes = 0;
		backlog = bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA);
	}
	walker->record.flags &= ~RECORD_HAS_DETAILS;
	return bpf_ringbuf_output(&records, &walker->record, size, waking_flag(backlog)) == 0;
}

static __always_inline bool is_on_cpu(struct task_struct *task)
{
	/* An int in older kernels and a byte in newer ones. */
	uint8_t low_byte = 0;
	bpf_core_read(&low_byte, sizeof(low_byte), &task->on_cpu);
	return low_byte;
}

static __always_inline uint64_t switch_count(struct task_struct *task)
{
	return task->nvcsw + task->nivcsw;
}

/* A polled thread's stack is good only if it has not run since @switches were counted. */
static __always_inline bool has_run(struct task_struct *task, uint64_t switches)
{
	/* on_cpu falls after the count rises, so it is read first. */
	bool is_running = is_on_cpu(task);
	barrier();
	return is_running || switch_count(task) != switches;
}

static __always_inline void tell_gap(struct walker *walker, struct task_struct *task,
				     uint64_t last_time)
{
	uint64_t turn = switch_count(task) << 32 | (uint32_t)task->pid;
	uint64_t gap = turn == walker->turn ? walker->record.time - last_time : 0;
	walker->turn = turn;
	walker->record.gap = LESSER((gap + GAP_UNIT / 2) / GAP_UNIT, UINT8_MAX);
}

enum sending { SENT, NO_ROOM, THREAD_HAS_RUN };

/* With a copy of the stack where the walk has not ended. */
static __always_inline enum sending send_in_detail(struct walk *walk, bool is_poll, bool was_walked,
						   uint64_t switches)
{
	struct walker *walker = walk->walker;
	struct stack_record *record = &walker->record;
	struct record_details *details = &walker->details;
	record->flags |= RECORD_HAS_DETAILS;
	details->program = program_of(walk->task);
	__builtin_memset(details->copies, 0, sizeof(details->copies));
	bool has_copy = was_walked && record->end == WALK_GOES_ON;
	if (has_copy)
		plan_copies(walk, is_poll);
	tell_origin(record, walk->task);
	uint32_t copy_size = copied_size(details);
	uint64_t backlog = bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) + copy_size;
	/* Copies leave room for plain records: a truncated stack is better than none. */
	if (backlog > settings.ring_size - settings.ring_size / 8)
		return NO_ROOM;

	struct bpf_dynptr room;
	uint64_t size = record_size(record);
	if (bpf_ringbuf_reserve_dynptr(&records, size + sizeof(*details) + copy_size, 0, &room)) {
		bpf_ringbuf_discard_dynptr(&room, BPF_RB_NO_WAKEUP);
		return NO_ROOM;
	}
	bpf_dynptr_write(&room, 0, record, size, 0);
	bpf_dynptr_write(&room, size, details, sizeof(*details), 0);
	if (has_copy)
		copy_stacks(walk, is_poll, &room, size + sizeof(*details));
	if (is_poll && !(record->flags & RECORD_ON_CPU) && has_run(walk->task, switches)) {
		bpf_ringbuf_discard_dynptr(&room, BPF_RB_NO_WAKEUP);
		return THREAD_HAS_RUN;
	}
	bpf_ringbuf_submit_dynptr(&room, is_poll ? BPF_RB_NO_WAKEUP : waking_flag(backlog));
	return SENT;
}
