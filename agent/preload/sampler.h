/* Samples native allocations, and notices when a sampled one is freed. */
#pragma once

#include <stddef.h>

#include "agent/sampling/byte_line.h"
#include "agent/wrappers/next.h"

struct sampler {
	struct byte_line line;
	/* How often the line's countdown has run out. */
	uint64_t hits;
	/* Apart, since a mapping within an allocator's call must not move sampler_mark(). */
	struct byte_line mapped_line;
};

extern THREAD_LOCAL struct sampler sampler;

/* True if an allocation of @size covers no point, and so needs nothing more. */
static inline bool sampler_pass(size_t size)
{
	return byte_line_pass(&sampler.line, size);
}

/* For an allocation that did not pass. @block is NULL if it failed. Returns @block. */
void *sampler_hit(void *block, size_t size);

/* Call it once the agent has started. */
void sampler_start(void);

/* After a time in which no free was seen. */
void sampler_forget_blocks(void);

/* Changes with every allocation that is counted. */
static inline uint64_t sampler_mark(void)
{
	return sampler.line.countdown + (sampler.hits << 48);
}

#define LIVE_BUCKET_BITS 16

/* How many sampled blocks each bucket holds. All that most calls of free() touch. */
extern _Atomic uint8_t live_counts[1 << LIVE_BUCKET_BITS];

static inline size_t live_bucket_of(const void *block)
{
	return (uintptr_t)block * UINT64_C(0x9e3779b97f4a7c15) >> (64 - LIVE_BUCKET_BITS);
}

static inline bool sampler_may_hold(const void *block)
{
	return unlikely(
		atomic_load_explicit(&live_counts[live_bucket_of(block)], memory_order_relaxed));
}

/* Call it before @block is freed, while no other thread can be given its address. */
void sampler_release(const void *block);

/* An injected agent misses frees through pointers. If a new @block has a sampled one's address,
 * that one was freed so. */
static inline void sampler_see_reuse(const void *block)
{
#ifdef PROFD_INJECTED
	if (sampler_may_hold(block))
		sampler_release(block);
#endif
}

/* Counts @block, unless the allocator made it through malloc() and so has moved @mark. */
static inline void *sampler_count(void *block, size_t size, uint64_t mark)
{
	if (sampler_mark() != mark)
		return block;
	if (!sampler_pass(size))
		return sampler_hit(block, size);
	sampler_see_reuse(block);
	return block;
}

/* Only afterwards is it known whether realloc() has freed its block. */
enum resize { RESIZE_UNSAMPLED, RESIZE_SAMPLED, RESIZE_PERHAPS_SAMPLED };

enum resize sampler_mark_resize(const void *block);
void sampler_finish_resize(enum resize resize, uintptr_t block, bool is_gone);

static inline enum resize sampler_before_resize(const void *block)
{
	return sampler_may_hold(block) ? sampler_mark_resize(block) : RESIZE_UNSAMPLED;
}

/* Call it before the new block is counted. One that was resized in place is gone too. */
static inline void sampler_after_resize(enum resize resize, uintptr_t block, bool is_gone)
{
	if (unlikely(resize != RESIZE_UNSAMPLED))
		sampler_finish_resize(resize, block, is_gone);
}
