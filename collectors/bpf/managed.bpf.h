/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Takes a thread's managed frames, and sends them ahead of its stack's record. The names of each
 * function go once, from here, since the process may be gone or have freed them by the drain. */
#pragma once

#include "collectors/bpf/discovery.bpf.h"
#include "collectors/bpf/record.bpf.h"
#include "stacks/runtimes/python/walk.h"

#define MOST_CODE_FOR_A_SAMPLE (2u << 20)
/* 34 ms */
#define RECENT_TIME_BITS 25

static __always_inline struct managed_walker *managed_walker_of(uint32_t index)
{
	return bpf_map_lookup_elem(&managed_walkers, &index);
}

/* With each look at the process's tables, so that other programs pay nothing at most samples. */
static __always_inline void update_runtime(const struct walk *walk, uint32_t index, bool is_poll)
{
	struct walker *walker = walk->walker;
	struct managed_source source = { managed_walker_of(index), walk->task, is_poll };
	walker->has_runtime = false;
	if (!source.walker)
		return;
	const struct known_runtime *known = find_runtime(&source, walker->record.pid);
	if (!known || !known->instance.kind)
		return;
	struct managed_walk *managed = &source.walker->walk;
	bpf_probe_read_kernel(&managed->instance, sizeof(managed->instance), &known->instance);
	walker->has_runtime = true;
	walker->runtime_start = managed->instance.code_start;
	walker->runtime_size = managed->instance.code_size;
	/* No user can make, or guess, the identity of another's code. */
	const struct task_struct *task = walk->task;
	uint64_t uid = settings.tells_origins ? BPF_CORE_READ(task, real_cred, uid.val) : 0;
	managed->user_salt = identity_mix(identity_mix(settings.secret, uid), settings.secret);
	managed->process_salt = identity_mix(program_of(walk->task), walker->record.pid);
}

static __always_inline void send_code_once(struct managed_source *source)
{
	struct managed_walker *walker = source->walker;
	struct managed_code *code = &walker->walk.code;
	uint32_t index = code->identity / 2 % SENT_CODES;
	uint64_t *sent = bpf_map_lookup_elem(&sent_codes, &index);
	if (!sent || *sent == code->identity)
		return;
	/* The rest goes with later samples. A function that is never sent is marked as missing. */
	if (walker->sent_bytes > MOST_CODE_FOR_A_SAMPLE ||
	    bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) > settings.ring_size / 2)
		return;
	const struct code_part *lines = &code->parts[CODE_LINES];
	uint64_t size = (uint64_t)lines->start + lines->size;
	size = at_most(size, CODE_LINES_ROOM);
	size += offsetof(struct managed_walker, walk.code.words) + CODE_LINES * CODE_PART_ROOM;
	walker->code_record.flags |= RECORD_IS_CODE;
	walker->sent_bytes += size;
	/* Who sees the mark reserves its record behind this one. */
	if (!bpf_ringbuf_output(&records, walker, size, BPF_RB_NO_WAKEUP))
		*sent = code->identity;
}

static __always_inline long take_managed_step(uint32_t turn, struct managed_source *source)
{
	struct managed_walker *walker = source->walker;
	struct managed_walk *walk = &walker->walk;
	enum managed_step step = python_step(walk, source);
	walker->has_ended = step == MANAGED_HAS_ENDED;
	if (step != MANAGED_HAS_FRAME)
		return step == MANAGED_HAS_ENDED;
	uint64_t count = walk->thread.count;
	barrier_var(count);
	if (count >= settings.max_depth) {
		walk->thread.end = MANAGED_TOO_DEEP;
		walker->has_ended = true;
		return 1;
	}
	walker->frames_record.frames[count] = walk->frame;
	walk->thread.count++;
	if (walk->code.address && walk->frame.identity == walk->code.identity)
		send_code_once(source);
	return 0;
}

MANAGED_CALLBACKS(take_managed_step)

static __always_inline void send_managed_frames(struct walker *native,
						struct managed_walker *walker)
{
	uint64_t count = walker->walk.thread.count, depth = native->record.user_depth;
	barrier_var(count);
	barrier_var(depth);
	if (count > settings.max_depth || depth > settings.max_depth)
		return;
	struct managed_record *record = &walker->frames_record;
	record->record.flags |= RECORD_IS_MANAGED;
	record->thread = walker->walk.thread;
	uint64_t size = count * sizeof(*record->frames), sps_size = depth * sizeof(*native->sps);
	bpf_probe_read_kernel((char *)record->frames + size, sps_size, native->sps);
	size += sps_size + sizeof(*record);
	bpf_ringbuf_output(&records, record, size, BPF_RB_NO_WAKEUP);
	native->unchecked_bytes += size + walker->sent_bytes;
}

/* After the native walk. */
static __always_inline void take_managed_frames(const struct walk *walk, uint32_t index,
						bool is_poll)
{
	struct walker *native = walk->walker;
	const struct stack_record *record = &native->record;
	/* Such a thread would search all of the runtime's in vain. */
	if (!native->has_runtime || (!native->is_in_runtime && record->end == WALK_REACHED_ROOT))
		return;
	struct managed_source source = { managed_walker_of(index), walk->task, is_poll };
	struct managed_walker *walker = source.walker;
	if (!walker)
		return;
	walker->code_record = walker->frames_record.record = *record;
	walker->sent_bytes = 0;
	struct managed_walk *managed = &walker->walk;
	managed->thread_pointer = task_thread_pointer(walk->task);
	managed->sp = record->sp;
	/* The first thread's stack lies above all others, and theirs each below its thread pointer.
	 */
	managed->stack_size = (managed->thread_pointer - record->sp) & INT64_MAX;
	uint64_t thread = managed->process_salt + record->tid;
	struct state_guess *guess = &walker->guesses[thread % STATE_GUESSES_OF_CPU];
	managed->state = guess->thread == thread ? guess->state : 0;

	/* It changes often, since a new interpreter starts its numbers again, and so that a
	 * function is soon sent again where the host needs it. */
	managed->recent_salt = managed->process_salt + (record->time >> RECENT_TIME_BITS);
	managed_walk_start(managed);
	python_begin(managed, &source);
	managed_loop(MOST_MANAGED_THREADS + 2 * settings.max_depth, take_managed_step, &source);
	if (!walker->has_ended)
		managed->thread.end = MANAGED_BROKEN;
	*guess = (struct state_guess){ thread, managed->state };
	send_managed_frames(native, walker);
}
