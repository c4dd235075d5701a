/* The malloc family, in front of whatever allocator the program loads. */
#include <malloc.h>
#include <stdlib.h>

#include "agent/core/lookup.h"
#include "agent/preload/sampler.h"
#include "agent/preload/start.h"

static void *first_malloc(size_t size);
static void first_free(void *block);

/* These two are the hottest, so they start out pointing at their own look-up and need no test. */
static void *(*_Atomic next_malloc)(size_t) = first_malloc;
static void (*_Atomic next_free)(void *) = first_free;

static void *first_malloc(size_t size)
{
	void *(*expected)(size_t) = first_malloc;
	atomic_compare_exchange_strong(&next_malloc, &expected, NEXT(malloc));
	return next_malloc(size);
}

static void *watchful_malloc(size_t size)
{
	void *block = NEXT(malloc)(size);
	sampler_see_reuse(block);
	return block;
}

void malloc_watch_reuse(void)
{
	if (next_malloc != watchful_malloc)
		next_malloc = watchful_malloc;
}

static void first_free(void *block)
{
	next_free = NEXT(free);
	next_free(block);
}

static __attribute__((noinline)) void *sampled_malloc(size_t size)
{
	__typeof__(&malloc) next = NEXT(malloc);
	return next_is_sanitized ? next(size) : sampler_hit(next(size), size);
}

PROFD_API void *malloc(size_t size)
{
	return likely(!gate_is_due() && sampler_pass(size)) ? next_malloc(size)
							    : sampled_malloc(size);
}

static __attribute__((noinline)) void sampled_free(void *block)
{
	sampler_release(block);
	next_free(block);
}

/* It passes no gate, which would cost a loop of allocations as much again as malloc()'s does. */
PROFD_API void free(void *block)
{
	if (sampler_may_hold(block))
		sampled_free(block);
	else
		next_free(block);
}

PROFD_API void *calloc(size_t count, size_t size)
{
	__typeof__(&calloc) next = NEXT(calloc);
	if (unlikely(next_is_sanitized))
		return next(count, size);
	uint64_t mark = sampler_mark();
	return sampler_count(next(count, size), count * size, mark);
}

/* Counts as a free and a new allocation, unless it fails. glibc's reallocarray() comes here too. */
PROFD_API void *realloc(void *block, size_t size)
{
	__typeof__(&realloc) next = NEXT(realloc);
	if (unlikely(next_is_sanitized))
		return next(block, size);
	enum resize resize = sampler_before_resize(block);
	uint64_t mark = sampler_mark();
	void *fresh = next(block, size);
	sampler_after_resize(resize, (uintptr_t)block, fresh || !size);
	return sampler_count(fresh, size, mark);
}

PROFD_API int posix_memalign(void **block, size_t alignment, size_t size)
{
	__typeof__(&posix_memalign) next = NEXT(posix_memalign);
	if (unlikely(next_is_sanitized))
		return next(block, alignment, size);
	uint64_t mark = sampler_mark();
	int result = next(block, alignment, size);
	if (result == 0)
		sampler_count(*block, size, mark);
	return result;
}

#define ALLOCATOR(name, parameters, arguments)                    \
	PROFD_API void *name parameters                           \
	{                                                         \
		__typeof__(&(name)) next = NEXT(name);            \
		if (unlikely(next_is_sanitized))                  \
			return next arguments;                    \
		uint64_t mark = sampler_mark();                   \
		return sampler_count(next arguments, size, mark); \
	}

ALLOCATOR(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
ALLOCATOR(memalign, (size_t alignment, size_t size), (alignment, size))
ALLOCATOR(valloc, (size_t size), (size))
ALLOCATOR(pvalloc, (size_t size), (size))

void malloc_start(void)
{
	if (lookup_definer("malloc")->l_ld != _DYNAMIC)
		PROFD_RAISE(
			event_unavailable, PROFD_ID_native_allocation,
			"the program defines malloc itself, out of the preload library's reach, "
			"so its heap shows at most as mapped memory. "
			"Link its allocator as a shared library.");
}
