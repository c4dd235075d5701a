/* The sampler's rare paths: a hit, and the set of sampled blocks. */
#include "agent/preload/sampler.h"

#include <pthread.h>

#include "agent/core/footprint.h"

#define BUCKET_SIZE 8
#define FIRST_BUCKETS 1024
#define LIVE_BUCKETS (1 << LIVE_BUCKET_BITS)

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

static void remember(const void *block)
{
	size_t index = live_bucket_of(block);
	uint8_t bit = 1 << index % 8;
	if (replace(&first_buckets[index % FIRST_BUCKETS], 0, (uintptr_t)block) ||
	    (has_more_buckets() && replace(&more_buckets[index], 0, (uintptr_t)block)) ||
	    !(atomic_fetch_or(&overflows[index / 8], bit) & bit))
		atomic_fetch_add(&live_counts[index], 1);
}

void sampler_release(const void *block)
{
	if (!block)
		return;
	size_t index = live_bucket_of(block);
	bool was_sampled = replace(&first_buckets[index % FIRST_BUCKETS], (uintptr_t)block, 0) ||
			   (more_buckets && replace(&more_buckets[index], (uintptr_t)block, 0));
	if (was_sampled)
		atomic_fetch_sub(&live_counts[index], 1);
	if (was_sampled || overflows[index / 8] >> index % 8 & 1)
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
