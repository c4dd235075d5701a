/* Blocks of one size. The first come from static memory, and so need no system call. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

#include "agent/core/footprint.h"

struct pool {
	char *blocks;
	_Atomic bool *taken;
	size_t block_size, count;
};

#define DEFINE_POOL(name, type, static_count)                                                \
	static type name##_blocks[static_count];                                             \
	static _Atomic bool name##_taken[static_count];                                      \
	static const struct pool name = { (char *)name##_blocks, name##_taken, sizeof(type), \
					  static_count }

/* A zeroed block, or NULL. */
static inline void *pool_take(const struct pool *pool)
{
	for (size_t i = 0; i < pool->count; i++)
		if (!atomic_load_explicit(&pool->taken[i], memory_order_relaxed) &&
		    !atomic_exchange(&pool->taken[i], true))
			return memset(pool->blocks + i * pool->block_size, 0, pool->block_size);
	return profd_footprint_allocate(pool->block_size);
}

static inline void pool_give_back(const struct pool *pool, void *block)
{
	size_t index = ((uintptr_t)block - (uintptr_t)pool->blocks) / pool->block_size;
	if (index < pool->count)
		atomic_store(&pool->taken[index], false);
	else
		profd_footprint_unmap(block, pool->block_size);
}
