/* CPython carves its small objects from arenas, which it maps by itself. Each counts as one block,
 * so a leak of small objects shows where the heap grows. */
#include "agent/preload/sampler.h"
#include "agent/python/interpreter.h"
#include "agent/wrappers/guards.h"

/* 256 KiB in 3.9, 1 MiB since, and 2 MiB with huge pages. */
static bool is_arena_size(size_t size)
{
	return size == 256 << 10 || size == 1 << 20 || size == 2 << 20;
}

bool arena_is_asked_for(const void *caller, size_t size, int protection, int flags)
{
	return interpreter_has_code_at((uintptr_t)caller) && is_arena_size(size) &&
	       protection == (PROT_READ | PROT_WRITE) &&
	       (flags & ~MAP_HUGETLB) == (MAP_PRIVATE | MAP_ANONYMOUS) && !next_is_sanitized;
}

void *arena_count(void *arena, size_t size)
{
	if (arena == MAP_FAILED)
		return arena;
	profd_notice(ABI_NOTICE_PYTHON_ARENAS);
	return sampler_pass(size) ? arena : sampler_hit(arena, size);
}

void arena_before_unmap(const void *start, size_t size)
{
	if (is_arena_size(size) && interpreter.image && sampler_may_hold(start))
		sampler_release(start);
}
