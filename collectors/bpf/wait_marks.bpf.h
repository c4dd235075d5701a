/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Remembers the waits that polls have seen, for the next poll, the hook on wakes, and the host. */
#pragma once

#include "collectors/bpf/filter.bpf.h"

struct sampled_wait {
	/* A poll_mark(), or 0 once the wait has ended; and the time of the first poll that found
	 * it.
	 */
	uint64_t mark, seen_time;
	/* profd's number of the thread, while it is among the sleepers. */
	uint32_t sleeper_tid;
};

#define WAIT_BUCKETS (1u << 14)
#define WAITS_IN_BUCKET 4

struct wait_bucket {
	/* The kernel's numbers of the threads. */
	uint32_t tids[WAITS_IN_BUCKET];
	struct sampled_wait waits[WAITS_IN_BUCKET];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, WAIT_BUCKETS);
	__type(key, uint32_t);
	__type(value, struct wait_bucket);
} sampled_waits SEC(".maps");

/* A bit for each thread that needs no poll until it is woken. */
struct {
	SHARED_WORDS;
} sleepers SEC(".maps");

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

static __always_inline struct wait_bucket *wait_bucket_of(uint32_t tid)
{
	uint32_t index = tid % WAIT_BUCKETS;
	return bpf_map_lookup_elem(&sampled_waits, &index);
}

static __always_inline struct sampled_wait *sampled_wait_of(uint32_t tid)
{
	struct wait_bucket *bucket = wait_bucket_of(tid);
	for (int i = 0; bucket && i < WAITS_IN_BUCKET; i++)
		if (bucket->tids[i] == tid)
			return &bucket->waits[i];
	return 0;
}

/* In a full bucket the wait gets no place, and its waker is not known. */
static __always_inline struct sampled_wait *place_wait(uint32_t tid)
{
	struct wait_bucket *bucket = wait_bucket_of(tid);
	for (int i = 0; bucket && i < WAITS_IN_BUCKET; i++) {
		if (!bucket->waits[i].mark) {
			bucket->tids[i] = tid;
			return &bucket->waits[i];
		}
	}
	return 0;
}

static __always_inline uint64_t *sleepers_word(uint32_t tid)
{
	uint32_t index = tid / 64;
	return bpf_map_lookup_elem(&sleepers, &index);
}

static __always_inline void remove_sleeper(struct sampled_wait *wait)
{
	uint32_t tid = __sync_lock_test_and_set(&wait->sleeper_tid, 0);
	uint64_t *word = sleepers_word(tid);
	if (word && tid)
		__sync_fetch_and_and(word, ~(1ull << tid % 64));
}

/* These functions have frames of their own, since a poll's walk needs nearly all the stack. */
static __noinline void mark_wait(uint32_t tid, uint64_t mark, uint64_t time)
{
	struct sampled_wait *wait = sampled_wait_of(tid) ?: place_wait(tid);
	if (!wait)
		return;
	remove_sleeper(wait);
	if (wait->mark == mark)
		return;
	wait->seen_time = time;
	barrier();
	wait->mark = mark;
}

static __noinline void keep_poll_mark(struct task_struct *task, uint64_t switches, uint32_t state)
{
	uint64_t *mark = last_poll_mark(task->pid);
	if (mark)
		*mark = poll_mark(task->pid, switches, state);
}

static __always_inline bool is_queued(struct task_struct *task)
{
	/* As on_cpu, it may be an int or a byte. */
	uint8_t low_byte = 0;
	bpf_core_read(&low_byte, sizeof(low_byte), &task->on_rq);
	return low_byte;
}

/* For a later poll of the same wait: at the first, a wake may have been past the hook already.
 * False if the thread was among the sleepers before. */
static __noinline bool add_sleeper(struct task_struct *task, uint64_t mark)
{
	struct sampled_wait *wait = sampled_wait_of(task->pid);
	if (!wait || wait->mark != mark)
		return true;
	if (wait->sleeper_tid)
		return false;
	uint32_t tid = task_tid(task);
	uint64_t *word = sleepers_word(tid);
	/* One that was preempted on its way to sleep can go on with no wake. */
	if (!word || is_queued(task))
		return true;
	__sync_fetch_and_or(word, 1ull << tid % 64);
	/* Pairs with the exchange in the hook's remove_sleeper(): one sees what the other wrote. */
	__sync_lock_test_and_set(&wait->sleeper_tid, tid);
	if (*(volatile uint64_t *)&wait->mark != mark)
		remove_sleeper(wait);
	return true;
}
