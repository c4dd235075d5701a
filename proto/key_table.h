/* Numbers small keys from 1, in the order in which they are first seen. Written by hand because it
 * runs for each frame of each sample: a key takes about 20 bytes, and no allocation of its own. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct key {
	uint64_t wide;
	uint32_t narrow;
} __attribute__((packed, aligned(4)));

typedef struct key_table {
	/* By number, from 1 to count. Interning may move them. */
	struct key *keys;
	uint32_t count;

	uint32_t *slots;
	uint32_t slot_bits;
	/* Random, so that no input can be made to collide. */
	uint64_t seeds[2];
} key_table;

void key_table_init(struct key_table *table);
void key_table_clear(struct key_table *table);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(key_table, key_table_clear)

/* @is_new may be NULL. */
uint32_t key_table_intern(struct key_table *table, struct key key, bool *is_new);

/* The memory in use, in bytes. */
size_t key_table_size(const struct key_table *table);

static inline uint64_t key_table_mix(const struct key_table *table, uint64_t first, uint64_t second)
{
	unsigned __int128 product =
		(unsigned __int128)(first ^ table->seeds[0]) * (second ^ table->seeds[1]);
	return ((uint64_t)product ^ (uint64_t)(product >> 64)) * UINT64_C(0x9e3779b97f4a7c15);
}

/* For a GHashTable, which can also remove, whose keys begin with a struct key. */
guint key_hash(const void *key);
gboolean key_equal(const void *left, const void *right);

/* For the array beside a table: element @id, which it first grows to hold. */
static inline void *array_entry(GArray *array, guint id, size_t size)
{
	if (id >= array->len)
		g_array_set_size(array, id + 1);
	return array->data + id * size;
}

#define ARRAY_ENTRY(array, type, id) ((type *)array_entry(array, id, sizeof(type)))

/* For a table that holds a tree: a node's key is its value (wide) and its parent (narrow). */
static inline uint32_t key_table_intern_child(struct key_table *table, uint32_t parent,
					      uint64_t value)
{
	/* A path that was new all at once has consecutive numbers, and needs no hashing. */
	if (parent < table->count && table->keys[parent + 1].narrow == parent &&
	    table->keys[parent + 1].wide == value)
		return parent + 1;
	return key_table_intern(table, (struct key){ value, parent }, NULL);
}
