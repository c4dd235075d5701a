/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Counts the hits of kernel events, draws those that get a stack, and takes it. */
#pragma once

#include "collectors/bpf/stack.bpf.h"
#include "collectors/bpf/waited_file.bpf.h"

/* The task, which may be a thread, has made no exec since it began. */
#define PF_FORKNOEXEC 0x40
/* Past a burst, so many more samples halve the chance of the next. */
#define SAMPLES_FOR_A_HALVING 512
#define MOST_HALVINGS 30
/* So does each part of the ring that is full beyond the first few, as while stacks come as copies.
 */
#define RING_PARTS 64
#define FREE_RING_PARTS 20
/* In nanoseconds. A capture that took longer was preempted. */
#define LONGEST_CAPTURE 200000

struct hit_walker {
	uint64_t is_taken;
	union {
		struct hit_record record;
		struct blocked_call blocked;
	};
	/* For describe_file(). */
	char room[DESCRIPTOR_NAME_SIZE];
};

/* One for each walker of hits, and a last one for the list of blocked calls. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(struct hit_walker));
} hit_walkers SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(struct hit_tally));
} hit_tallies SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(struct hit_state));
} hit_state SEC(".maps");

/* Of each counter, at the program's last run on this CPU. */
struct last_count {
	uint64_t count, was_target;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(struct last_count));
} last_counts SEC(".maps");

/* As for the timer; each type of program needs its own. */
SUCCESSOR_MAP(next_counter);
SUCCESSOR_MAP(next_tracepoint);
SUCCESSOR_MAP(next_probe);

static __always_inline struct hit_state *shared_hit_state(void)
{
	uint32_t first = 0;
	return bpf_map_lookup_elem(&hit_state, &first);
}

static __always_inline bool hits_are_on(void)
{
	const struct hit_state *state = shared_hit_state();
	return state && state->is_on;
}

static __always_inline void lose_hits(enum hit_loss cause, uint64_t count)
{
	struct hit_state *state = shared_hit_state();
	if (state)
		__sync_fetch_and_add(&state->lost[cause], count);
}

static __always_inline struct hit_tally *cpu_tally(uint32_t tally)
{
	uint32_t index = bpf_get_smp_processor_id() * settings.hits.tally_count + tally;
	return bpf_map_lookup_elem(&hit_tallies, &index);
}

/* The running task's pid if its hits count; else 0. */
__noinline uint32_t counted_pid(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	uint32_t pid = task_pid(task);
	if (!is_target(task, pid) || !hits_are_on())
		return 0;
	bool is_before_command = pid == settings.hits.command_pid && task->pid == task->tgid &&
				 task->flags & PF_FORKNOEXEC;
	return is_before_command ? 0 : pid;
}

static __always_inline uint64_t halvings_at(const struct hit_tally *tally, uint64_t now)
{
	int64_t excess = (int64_t)(tally->used_until - now - settings.hits.burst);
	uint64_t halvings = 0;
	if (excess > 0)
		halvings = 1 + (uint64_t)excess / (SAMPLES_FOR_A_HALVING * settings.hits.interval);
	uint32_t backlog = bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA);
	uint32_t parts = backlog / (settings.ring_size / RING_PARTS);
	if (parts > FREE_RING_PARTS)
		halvings += parts - FREE_RING_PARTS;
	return LESSER(halvings, MOST_HALVINGS);
}

/* Counts a hit that is @count occurrences. Returns for how many hits its stack will stand, which is
 * the inverse of the chance that it had; or 0 for no stack. The chance may depend on anything but
 * the draw. It grows with the hit's share of the time and of the bytes, and with the quiet before
 * it.
 */
__noinline uint32_t count_hit(uint32_t index, uint64_t now, uint64_t count, uint64_t duration,
			      uint64_t bytes)
{
	struct hit_tally *tally = cpu_tally(index);
	if (!tally)
		return 0;
	__sync_fetch_and_add(&tally->count, count);
	if (duration)
		__sync_fetch_and_add(&tally->duration, duration);
	if (bytes)
		__sync_fetch_and_add(&tally->bytes, bytes);
	uint64_t quiet = now - tally->last_time, halvings = halvings_at(tally, now);
	tally->last_time = now;
	uint32_t weight = 1;
	if (halvings) {
		uint64_t size = 1 + duration / (tally->duration / tally->count + 1) +
				bytes / (tally->bytes / tally->count + 1);
		uint64_t by_quiet = 2 * settings.hits.interval / (quiet + 1);
		weight = LESSER((1ull << halvings) / size, by_quiet) ?: 1;
		if (bpf_get_prandom_u32() % weight)
			return 0;
	}
	tally->used_until =
		(tally->used_until > now ? tally->used_until : now) + settings.hits.interval;
	return weight;
}

static __always_inline struct hit_walker *hit_walker_of(uint32_t index)
{
	return bpf_map_lookup_elem(&hit_walkers, &index);
}

/* Returns its index; or -1, which is counted. */
__noinline int take_hit_walker(void)
{
	uint32_t index = bpf_get_smp_processor_id();
#pragma nounroll
	for (uint32_t i = 0; i <= SPARE_HIT_WALKERS; index = settings.hits.cpu_count + i++) {
		struct hit_walker *walker = hit_walker_of(index);
		if (walker && !__sync_lock_test_and_set(&walker->is_taken, 1))
			return (int)index;
	}
	lose_hits(HIT_NO_WALKER, 1);
	return -1;
}

/* Sends what goes ahead of the stack. */
__noinline int send_hit(struct hit_walker *own, struct walker *walker)
{
	if (!own || !walker)
		return false;
	struct hit_record *hit = &own->record;
	hit->record = walker->record;
	hit->record.flags = RECORD_IS_OF_HIT;
	hit->facts.cpu = bpf_get_smp_processor_id();
	uint64_t size = offsetof(struct hit_record, file.name) +
			at_most(hit->file.name_size, DESCRIPTOR_NAME_SIZE);
	walker->unchecked_bytes += size;
	return !bpf_ringbuf_output(&records, hit, size, BPF_RB_NO_WAKEUP);
}

__noinline int leave_hit_walker(struct hit_walker *own, int is_sent)
{
	if (!own)
		return 0;
	struct hit_tally *tally = cpu_tally(own->record.facts.tally);
	uint64_t time = bpf_ktime_get_ns() + settings.clock_offset - own->record.record.time;
	if (tally) {
		__sync_fetch_and_add(&tally->samples, 1);
		__sync_fetch_and_add(&tally->capture_time, LESSER(time, LONGEST_CAPTURE));
	}
	if (!is_sent && own->record.facts.stack != HIT_STACK_IS_FOR_LATER)
		lose_hits(HIT_RING_FULL, 1);
	__sync_lock_test_and_set(&own->is_taken, 0);
	return 0;
}

/* Sends the hit in the hit walker of @index with the running thread's stack, and gives that walker
 * back. @file is the address of a struct file, or 0. */
static __always_inline void take_hit(void *context, bool is_in_kernel, uint32_t index,
				     struct hit_walker *own, uint64_t file, engine_set engines)
{
	struct task_struct *task = bpf_get_current_task_btf();
	uint32_t walker_index = settings.hits.first_walker + index;
	struct walker *walker = bpf_map_lookup_elem(&walkers, &walker_index);
	if (!walker)
		return;
	struct walk walk = { walker, task };
	struct stack_record *record = &walker->record;
	warm_cache(walker);
	begin_record(record, task, task_pid(task), RECORD_ON_CPU | RECORD_IS_HIT);
	record->cpu = walker_index;
	__builtin_memset(&own->record.file, 0, offsetof(struct descriptor_facts, name));
	if (file)
		describe_file((struct facts_with_room *)&own->record.file, file);
	bool is_sent = send_hit(own, walker);
	if (is_sent && own->record.facts.stack != HIT_STACK_CAME_EARLIER) {
		if (is_in_kernel)
			keep_kernel_frames(walker, bpf_get_stack(context, walker->addresses,
								 KERNEL_STACK_SIZE, 0));
		start_at_entry(walker, task);
		if (!(record->flags & RECORD_KERNEL_ONLY))
			walk_user_stack(&walk, record->cpu, false, engines);
		is_sent = send_own_stack(&walk);
	}
	leave_hit_walker(own, is_sent);
}

/* Counts @count occurrences of @event. Returns the index of a hit walker that holds them, or -1. */
__noinline int begin_event_hit(uint32_t event, uint64_t count)
{
	uint64_t weight = count_hit(event, bpf_ktime_get_ns(), count, 0, 0);
	int index = weight ? take_hit_walker() : -1;
	struct hit_walker *own = index < 0 ? 0 : hit_walker_of(index);
	if (own)
		own->record.facts = (struct hit_facts){ .weight = weight * count, .tally = event };
	return index;
}

static __always_inline void take_event_hit(void *context, bool is_in_kernel, uint32_t event,
					   uint64_t count, engine_set engines)
{
	uint32_t index = begin_event_hit(event, count);
	struct hit_walker *own = hit_walker_of(index);
	if (own)
		take_hit(context, is_in_kernel, index, own, 0, engines);
}

/* The kernel runs no counter's program while another BPF program is active on the CPU, and does not
 * say so. But the counter has moved on. Only a gap between two hits of the scope is taken for its
 * own. */
__noinline int count_skipped(uint32_t event, uint64_t count, int is_counted)
{
	struct last_count *last = bpf_map_lookup_elem(&last_counts, &event);
	if (!last)
		return 0;
	if (count > last->count + 1 && is_counted && last->was_target) {
		uint64_t skipped = count - last->count - 1;
		struct hit_tally *tally = cpu_tally(event);
		if (tally)
			__sync_fetch_and_add(&tally->count, skipped);
		lose_hits(HIT_SKIPPED, skipped);
	}
	*last = (struct last_count){ count, is_counted };
	return 0;
}

static __always_inline void take_counter_hit(struct bpf_perf_event_data *context,
					     engine_set engines)
{
	union hit_cookie cookie = { bpf_get_attach_cookie(context) };
	bool is_counted = counted_pid();
	struct bpf_perf_event_value value;
	if (cookie.finds_gaps && !bpf_perf_prog_read_value(context, &value, sizeof(value)))
		count_skipped(cookie.event, value.counter, is_counted);
	if (!is_counted)
		return;
	if (!engines)
		bpf_tail_call(context, &next_counter, 0);
	bool is_in_kernel = (int64_t)kernel_ip((struct kernel_registers *)&context->regs) < 0;
	take_event_hit(context, is_in_kernel, cookie.event, context->sample_period, engines);
}

static __always_inline void take_tracepoint_hit(void *context, engine_set engines)
{
	if (!counted_pid())
		return;
	if (!engines)
		bpf_tail_call(context, &next_tracepoint, 0);
	take_event_hit(context, true, (union hit_cookie){ bpf_get_attach_cookie(context) }.event, 1,
		       engines);
}

/* A probe and its replacement overlap for a while, and only one of them counts. */
__noinline int is_probe_counted(uint64_t cookie_word)
{
	union hit_cookie cookie = { cookie_word };
	struct hit_state *state = shared_hit_state();
	if (!state || !state->is_on)
		return false;
	uint32_t pid = counted_pid();
	if (cookie.pid)
		return pid == cookie.pid && (!cookie.is_replacement || state->has_replacements);
	if (!pid)
		state->has_probed_stranger = true;
	return pid && !state->has_replacements;
}

static __always_inline void take_probe_hit(struct kernel_registers *context, engine_set engines)
{
	union hit_cookie cookie = { bpf_get_attach_cookie(context) };
	if (!is_probe_counted(cookie.word))
		return;
	if (!engines)
		bpf_tail_call(context, &next_probe, 0);
	keep_probed_address(context);
	take_event_hit(0, false, cookie.event, 1, engines);
}

/* The host is to plant the probes in a new process at once. */
static __always_inline void wake_for_fork(struct task_struct *child)
{
	if (!settings.hits.has_probes || child->pid != child->tgid)
		return;
	const struct hit_state *state = shared_hit_state();
	if (!state || !(settings.hits.wakes_at_forks || state->has_probed_stranger) ||
	    !is_in_scope(child, task_pid(child)))
		return;
	void *nothing = bpf_ringbuf_reserve(&records, sizeof(uint64_t), 0);
	if (nothing)
		bpf_ringbuf_discard(nothing, BPF_RB_FORCE_WAKEUP);
}
