/* Functions by a key, in two generations, so that endless code takes no more memory than a little.
 */
#pragma once

#include "stacks/runtimes/managed/function.h"

struct function_cache {
	/* Of struct managed_function. */
	GHashTable *young, *old;
	size_t young_bytes;
};

void function_cache_init(struct function_cache *cache);
void function_cache_clear(struct function_cache *cache);

/* Takes the caller's reference. */
void function_cache_add(struct function_cache *cache, uint64_t key,
			struct managed_function *function);
/* Or NULL. Good until function_cache_age(). */
struct managed_function *function_cache_find(struct function_cache *cache, uint64_t key);

/* Once @generation_bytes have been added or found, drops the functions that were neither, and
 * returns true. */
bool function_cache_age(struct function_cache *cache, size_t generation_bytes);
