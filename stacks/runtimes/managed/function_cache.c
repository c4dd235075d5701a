/* A function that is found among the old ones becomes young again. */
#include "stacks/runtimes/managed/function_cache.h"

/* What a table and the allocator take for each function. */
#define ENTRY_BYTES 64

static GHashTable *generation_new(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, g_rc_box_release);
}

void function_cache_init(struct function_cache *cache)
{
	*cache = (struct function_cache){ generation_new(), generation_new(), 0 };
}

void function_cache_clear(struct function_cache *cache)
{
	g_hash_table_unref(cache->young);
	g_hash_table_unref(cache->old);
}

void function_cache_add(struct function_cache *cache, uint64_t key,
			struct managed_function *function)
{
	g_hash_table_insert(cache->young, GSIZE_TO_POINTER(key), function);
	cache->young_bytes += g_rc_box_get_size(function) + ENTRY_BYTES;
}

struct managed_function *function_cache_find(struct function_cache *cache, uint64_t key)
{
	void *function = g_hash_table_lookup(cache->young, GSIZE_TO_POINTER(key));
	if (!function &&
	    g_hash_table_steal_extended(cache->old, GSIZE_TO_POINTER(key), NULL, &function))
		function_cache_add(cache, key, function);
	return function;
}

bool function_cache_age(struct function_cache *cache, size_t generation_bytes)
{
	if (cache->young_bytes < generation_bytes)
		return false;
	g_hash_table_unref(cache->old);
	*cache = (struct function_cache){ generation_new(), cache->young, 0 };
	return true;
}
