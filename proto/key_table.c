/* An open-addressing index over a dense array of keys. */
#include "proto/key_table.h"

#define FIRST_SLOT_BITS 6

static size_t slot_count(const struct key_table *table)
{
	return (size_t)1 << table->slot_bits;
}

static size_t capacity(const struct key_table *table)
{
	return slot_count(table) / 8 * 5;
}

/* A slot holds a number in its low bits, as many as index the slots. The bits above are a tag from
 * the key's hash, which saves fetching most keys that differ. */
struct lookup {
	uint32_t *slot;
	uint32_t tag;
};

/* The slot that holds @key, or the empty one where it belongs. */
static inline struct lookup look_up(const struct key_table *table, struct key key)
{
	uint32_t mask = slot_count(table) - 1;
	uint64_t hash = key_table_mix(table, key.wide, key.narrow);
	uint32_t tag = (uint32_t)hash & ~mask;
	for (uint32_t at = hash >> (64 - table->slot_bits);; at = (at + 1) & mask) {
		uint32_t slot = table->slots[at];
		const struct key *found = &table->keys[slot & mask];
		if (!slot || ((slot & ~mask) == tag && found->wide == key.wide &&
			      found->narrow == key.narrow))
			return (struct lookup){ &table->slots[at], tag };
	}
}

static void resize(struct key_table *table, uint32_t slot_bits)
{
	table->slot_bits = slot_bits;
	g_free(table->slots);
	table->slots = g_new0(uint32_t, slot_count(table));
	table->keys = g_renew(struct key, table->keys, capacity(table) + 1);
	table->keys[0] = (struct key){ 0 };
	for (uint32_t id = 1; id <= table->count; id++) {
		struct lookup lookup = look_up(table, table->keys[id]);
		*lookup.slot = lookup.tag | id;
	}
}

void key_table_init(struct key_table *table)
{
	*table = (struct key_table){ 0 };
	for (size_t i = 0; i < G_N_ELEMENTS(table->seeds); i++)
		table->seeds[i] = (uint64_t)g_random_int() << 32 | g_random_int();
	resize(table, FIRST_SLOT_BITS);
}

void key_table_clear(struct key_table *table)
{
	g_free(table->keys);
	g_free(table->slots);
	*table = (struct key_table){ 0 };
}

uint32_t key_table_intern(struct key_table *table, struct key key, bool *is_new)
{
	struct lookup lookup = look_up(table, key);
	if (is_new)
		*is_new = !*lookup.slot;
	if (*lookup.slot)
		return *lookup.slot ^ lookup.tag;

	*lookup.slot = lookup.tag | ++table->count;
	table->keys[table->count] = key;
	if (table->count == capacity(table))
		resize(table, table->slot_bits + 1);
	return table->count;
}

size_t key_table_size(const struct key_table *table)
{
	return table->count * sizeof(struct key) + slot_count(table) * sizeof(uint32_t);
}

guint key_hash(const void *key)
{
	const struct key *parts = key;
	return (parts->wide + parts->narrow) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
}

gboolean key_equal(const void *left, const void *right)
{
	const struct key *a = left, *b = right;
	return a->wide == b->wide && a->narrow == b->narrow;
}
