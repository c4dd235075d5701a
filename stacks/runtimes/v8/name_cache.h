/* What naming has read of one process, in blocks that may point to each other. So they all go at
 * once, when there are too many. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct v8_name_cache {
	GHashTable *blocks;
	/* The keys that were added since v8_name_cache_begin(). */
	GArray *fresh;
	size_t bytes, bytes_at_begin;
};

void v8_name_cache_init(struct v8_name_cache *cache);
void v8_name_cache_clear(struct v8_name_cache *cache);

/* May free every block. */
void v8_name_cache_begin(struct v8_name_cache *cache);
/* Frees the blocks that were added since then. */
void v8_name_cache_undo(struct v8_name_cache *cache);

void *v8_name_cache_find(const struct v8_name_cache *cache, uint64_t key);
/* A block of zeros, for a key that has none. NULL if the cache is full. */
void *v8_name_cache_add(struct v8_name_cache *cache, uint64_t key, size_t size);
