/* The sampler's rare paths: a hit, and the set of sampled blocks. */
#include "agent/preload/sampler.h"

#include <pthread.h>

#define BUCKET_SIZE 7

THREAD_LOCAL struct sampler sampler;

_Atomic uint8_t live_counts[1 << LIVE_BUCKET_BITS];

static struct bucket {
	_Atomic uintptr_t blocks[BUCKET_SIZE];
	/* Once set, every free in the bucket is raised, and the reader skips the unknown ones. */
	_Atomic bool has_overflowed;
} buckets[1 << LIVE_BUCKET_BITS];

static void remember(const void *block)
{
	size_t index = live_bucket_of(block);
	struct bucket *bucket = &buckets[index];
	for (unsigned i = 0; i < BUCKET_SIZE; i++) {
		uintptr_t none = 0;
		if (atomic_compare_exchange_strong(&bucket->blocks[i], &none, (uintptr_t)block)) {
			atomic_fetch_add(&live_counts[index], 1);
			return;
		}
	}
	if (!atomic_exchange(&bucket->has_overflowed, true))
		atomic_fetch_add(&live_counts[index], 1);
}

void sampler_release(const void *block)
{
	if (!block)
		return;
	size_t index = live_bucket_of(block);
	struct bucket *bucket = &buckets[index];
	bool was_sampled = false;
	for (unsigned i = 0; i < BUCKET_SIZE && !was_sampled; i++) {
		was_sampled = atomic_load(&bucket->blocks[i]) == (uintptr_t)block;
		if (was_sampled) {
			atomic_store(&bucket->blocks[i], 0);
			atomic_fetch_sub(&live_counts[index], 1);
		}
	}
	if (was_sampled || atomic_load(&bucket->has_overflowed))
		PROFD_RAISE(native_free, (uintptr_t)block);
}

void *sampler_hit(void *block, size_t size)
{
	sampler.hits++;
	if (!block)
		return block;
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
