/* The sampler's rare paths: a hit, and the set of sampled blocks. */
#include "agent/preload/sampler.h"

#include <pthread.h>

#include "agent/core/footprint.h"

#define BUCKET_SIZE 8
#define FIRST_BUCKETS 1024
#define LIVE_BUCKETS (1 << LIVE_BUCKET_BITS)
/* Marks on an address in the set: it is in realloc(); that has moved it, and is raising the free.
 */
#define RESIZING ((uintptr_t)1 << 62)
#define LEAVING ((uintptr_t)1 << 63)
#define MOST_NAPS 1000

THREAD_LOCAL struct sampler sampler;

_Atomic uint8_t live_counts[1 << LIVE_BUCKET_BITS];

struct bucket {
	_Atomic uintptr_t blocks[BUCKET_SIZE];
};

/* The large table is mapped only when the first is full, since it counts against `ulimit -d`. */
static struct bucket first_buckets[FIRST_BUCKETS];
static struct bucket *_Atomic more_buckets;
/* Once its bit is set, every free in a bucket is raised, and the reader skips the unknown ones. */
static _Atomic uint8_t overflows[LIVE_BUCKETS / 8];

static bool replace(struct bucket *bucket, uintptr_t old, uintptr_t new)
{
	for (unsigned i = 0; i < BUCKET_SIZE; i++)
		if (bucket->blocks[i] == old &&
		    atomic_compare_exchange_strong(&bucket->blocks[i], &(uintptr_t){ old }, new))
			return true;
	return false;
}

static bool has_more_buckets(void)
{
	size_t size = LIVE_BUCKETS * sizeof(struct bucket);
	struct bucket *fresh = more_buckets ? NULL : profd_footprint_allocate(size);
	if (fresh &&
	    !atomic_compare_exchange_strong(&more_buckets, &(struct bucket *){ NULL }, fresh))
		profd_footprint_unmap(fresh, size);
	return more_buckets;
}

static bool replace_anywhere(size_t index, uintptr_t old, uintptr_t new)
{
	return replace(&first_buckets[index % FIRST_BUCKETS], old, new) ||
	       (more_buckets && replace(&more_buckets[index], old, new));
}

static bool has_overflowed(size_t index)
{
	return overflows[index / 8] >> index % 8 & 1;
}

static bool forget(size_t index, uintptr_t entry)
{
	bool was_there = replace_anywhere(index, entry, 0);
	if (was_there)
		atomic_fetch_sub(&live_counts[index], 1);
	return was_there;
}

/* Another thread's realloc() may have given up this address, and not yet said so. Its free must
 * come before the new allocation, which it would otherwise end. */
static void settle_resize(size_t index, uintptr_t block)
{
	if (forget(index, block | RESIZING)) {
		PROFD_RAISE(native_free, block);
		return;
	}
	for (unsigned naps = 0; replace_anywhere(index, block | LEAVING, block | LEAVING); naps++) {
		/* That thread was left behind by a fork, or is the one that this handler stopped.
		 */
		if (naps == MOST_NAPS)
			forget(index, block | LEAVING);
		system_nap(1);
	}
}

static void remember(const void *block)
{
	size_t index = live_bucket_of(block);
	uint8_t bit = 1 << index % 8;
	if (sampler_may_hold(block))
		settle_resize(index, (uintptr_t)block);
	if (replace(&first_buckets[index % FIRST_BUCKETS], 0, (uintptr_t)block) ||
	    (has_more_buckets() && replace(&more_buckets[index], 0, (uintptr_t)block)) ||
	    !(atomic_fetch_or(&overflows[index / 8], bit) & bit))
		atomic_fetch_add(&live_counts[index], 1);
}

/* A block stays marked as being resized if the call ended in an exception. */
void sampler_release(const void *block)
{
	size_t index = live_bucket_of(block);
	if (block && (forget(index, (uintptr_t)block) ||
		      forget(index, (uintptr_t)block | RESIZING) || has_overflowed(index)))
		PROFD_RAISE(native_free, (uintptr_t)block);
}

static void forget_bucket(struct bucket *bucket)
{
	for (unsigned i = 0; i < BUCKET_SIZE; i++) {
		uintptr_t entry = bucket->blocks[i];
		if (entry && !(entry & LEAVING))
			forget(live_bucket_of((void *)(entry & ~RESIZING)), entry);
	}
}

void sampler_forget_blocks(void)
{
	for (size_t i = 0; i < FIRST_BUCKETS; i++)
		forget_bucket(&first_buckets[i]);
	for (size_t i = 0; more_buckets && i < LIVE_BUCKETS; i++)
		if (live_counts[i])
			forget_bucket(&more_buckets[i]);
}

enum resize sampler_mark_resize(const void *block)
{
	size_t index = live_bucket_of(block);
	uintptr_t marked = (uintptr_t)block | RESIZING;
	if (!block)
		return RESIZE_UNSAMPLED;
	if (replace_anywhere(index, (uintptr_t)block, marked) ||
	    replace_anywhere(index, marked, marked))
		return RESIZE_SAMPLED;
	return has_overflowed(index) ? RESIZE_PERHAPS_SAMPLED : RESIZE_UNSAMPLED;
}

void sampler_finish_resize(enum resize resize, uintptr_t block, bool is_gone)
{
	size_t index = live_bucket_of((void *)block);
	if (resize == RESIZE_PERHAPS_SAMPLED) {
		if (is_gone)
			PROFD_RAISE(native_free, block);
	} else if (replace_anywhere(index, block | RESIZING, block | (is_gone ? LEAVING : 0)) &&
		   is_gone) {
		PROFD_RAISE(native_free, block);
		forget(index, block | LEAVING);
	}
}

void *sampler_hit(void *block, size_t size)
{
	sampler.hits++;
	if (!block)
		return block;
	sampler_see_reuse(block);
	uint64_t weight = byte_line_weigh(&sampler.line, size, PROFD_ID_native_allocation);
	if (weight) {
		remember(block);
		PROFD_RAISE(native_allocation, (uintptr_t)block, size, weight);
	}
	return block;
}

static void start_afresh(void)
{
	sampler = (struct sampler){ .hits = sampler.hits };
}

void sampler_start(void)
{
	/* What was allocated so far found no listener. */
	start_afresh();
	/* Children would otherwise all draw their parent's points, and err alike. */
	pthread_atfork(NULL, NULL, start_afresh);
}
