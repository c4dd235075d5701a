/* A table of blocks, with a bound on their bytes. */
#include "stacks/runtimes/v8/name_cache.h"

/* One site may take it past the first. */
#define USUAL_BYTES (4u << 20)
#define MOST_BYTES (32u << 20)
/* What the table and the allocator add to a block. */
#define OVERHEAD 48

void v8_name_cache_init(struct v8_name_cache *cache)
{
	*cache = (struct v8_name_cache){ .blocks = g_hash_table_new_full(NULL, NULL, NULL, g_free),
					 .fresh = g_array_new(FALSE, FALSE, sizeof(uint64_t)) };
}

void v8_name_cache_clear(struct v8_name_cache *cache)
{
	g_hash_table_unref(cache->blocks);
	g_array_unref(cache->fresh);
}

void v8_name_cache_begin(struct v8_name_cache *cache)
{
	g_array_set_size(cache->fresh, 0);
	if (cache->bytes > USUAL_BYTES) {
		g_hash_table_remove_all(cache->blocks);
		cache->bytes = 0;
	}
	cache->bytes_at_begin = cache->bytes;
}

void v8_name_cache_undo(struct v8_name_cache *cache)
{
	for (guint i = 0; i < cache->fresh->len; i++)
		g_hash_table_remove(cache->blocks,
				    GSIZE_TO_POINTER(g_array_index(cache->fresh, uint64_t, i)));
	cache->bytes = cache->bytes_at_begin;
}

void *v8_name_cache_find(const struct v8_name_cache *cache, uint64_t key)
{
	return g_hash_table_lookup(cache->blocks, GSIZE_TO_POINTER(key));
}

void *v8_name_cache_add(struct v8_name_cache *cache, uint64_t key, size_t size)
{
	cache->bytes += size + OVERHEAD;
	if (cache->bytes > MOST_BYTES || v8_name_cache_find(cache, key))
		return NULL;
	void *block = g_malloc0(size);
	g_hash_table_insert(cache->blocks, GSIZE_TO_POINTER(key), block);
	g_array_append_val(cache->fresh, key);
	return block;
}
