/* A tree of ranges that do not overlap, and a queue of those whose time has not come. */
#include "stacks/runtimes/jit/code_map.h"

#define CACHE_BITS 9
/* Instructions can be read again from the target, so they are the first thing to go. */
#define BUDGET_FOR_INSTRUCTIONS (CODE_MAP_BUDGET / 4)

struct cached_answer {
	uint64_t address, version;
	struct jit_code *code;
};

struct code_map {
	struct code_map_owner owner;
	/* From each piece of code to its weight when it came. */
	GTree *present;
	/* In the order in which they came, and the last of them by start. */
	GQueue coming;
	GHashTable *coming_by_start;
	uint64_t now, version, dropped;
	size_t weight;
	struct cached_answer cache[1 << CACHE_BITS];
};

static int compare_starts(const void *left, const void *right)
{
	const struct jit_code *a = left, *b = right;
	return (a->start > b->start) - (a->start < b->start);
}

struct code_map *code_map_new(const struct code_map_owner *owner)
{
	struct code_map *map = g_new0(struct code_map, 1);
	if (owner)
		map->owner = *owner;
	map->present = g_tree_new(compare_starts);
	map->coming_by_start = g_hash_table_new(g_int64_hash, g_int64_equal);
	map->version = 1;
	return map;
}

void code_map_free(struct code_map *map)
{
	code_map_remove(map, 0, UINT64_MAX);
	g_tree_unref(map->present);
	g_hash_table_unref(map->coming_by_start);
	g_queue_clear_full(&map->coming, (GDestroyNotify)jit_code_free);
	g_free(map);
}

/* The last piece that lies between two addresses, wholly or in part. */
static struct jit_code *last_within(const struct code_map *map, uint64_t start, uint64_t end)
{
	GTreeNode *past = g_tree_lower_bound(map->present, &(struct jit_code){ .start = end });
	GTreeNode *node = past ? g_tree_node_previous(past) : g_tree_node_last(map->present);
	struct jit_code *code = node ? g_tree_node_key(node) : NULL;
	return code && jit_code_end(code) > start ? code : NULL;
}

void code_map_remove(struct code_map *map, uint64_t start, uint64_t end)
{
	for (struct jit_code *code; start < end && (code = last_within(map, start, end));) {
		map->weight -= GPOINTER_TO_SIZE(g_tree_lookup(map->present, code));
		g_tree_remove(map->present, code);
		map->version++;
		if (map->owner.left)
			map->owner.left(map->owner.data, code);
		else
			jit_code_free(code);
	}
}

static void set_weight(struct code_map *map, struct jit_code *code)
{
	size_t weight = jit_code_weight(code);
	map->weight += weight - GPOINTER_TO_SIZE(g_tree_lookup(map->present, code));
	g_tree_insert(map->present, code, GSIZE_TO_POINTER(weight));
}

static bool repeats(const struct jit_code *code, const struct jit_code *old)
{
	return code->start == old->start && code->size == old->size &&
	       code->name_hash == old->name_hash && code->method == old->method &&
	       code->is_stale == old->is_stale;
}

static void fill_in(struct code_map *map, struct jit_code *old, struct jit_code *code)
{
	if (!old->bytes)
		old->bytes = g_steal_pointer(&code->bytes);
	if (!old->lines) {
		old->lines = g_steal_pointer(&code->lines);
		old->call_sites = g_steal_pointer(&code->call_sites);
	}
	old->time = MAX(old->time, code->time);
	old->edition = MAX(old->edition, code->edition);
	set_weight(map, old);
}

static void enter(struct code_map *map, struct jit_code *code)
{
	struct jit_code *old = last_within(map, code->start, jit_code_end(code));
	/* An agent tells of the same code, and has no tokens. */
	if (old && old->start == code->start && old->name_hash == code->name_hash)
		old->token = code->token = code->token ?: old->token;
	if (old && (repeats(code, old) || old->time > code->time)) {
		if (repeats(code, old))
			fill_in(map, old, code);
		jit_code_free(code);
		return;
	}
	code->is_successor = old != NULL;
	if (old)
		code_map_remove(map, code->start, jit_code_end(code));
	set_weight(map, code);
	map->version++;
	if (map->owner.entered)
		map->owner.entered(map->owner.data, code);
}

void code_map_add(struct code_map *map, struct jit_code *code)
{
	if (map->weight > BUDGET_FOR_INSTRUCTIONS)
		g_clear_pointer(&code->bytes, g_free);
	if (map->weight + jit_code_weight(code) > CODE_MAP_BUDGET) {
		/* Better no name than a stale one. */
		code_map_remove(map, code->start, jit_code_end(code));
		map->dropped++;
		jit_code_free(code);
	} else if (code->time > map->now && last_within(map, code->start, jit_code_end(code))) {
		map->weight += jit_code_weight(code);
		g_queue_push_tail(&map->coming, code);
		g_hash_table_replace(map->coming_by_start, &code->start, code);
	} else {
		enter(map, code);
	}
}

void code_map_advance(struct code_map *map, uint64_t time)
{
	map->now = MAX(map->now, time);
	for (struct jit_code *code;
	     (code = g_queue_peek_head(&map->coming)) && code->time <= map->now;) {
		g_queue_pop_head(&map->coming);
		if (g_hash_table_lookup(map->coming_by_start, &code->start) == code)
			g_hash_table_remove(map->coming_by_start, &code->start);
		map->weight -= jit_code_weight(code);
		enter(map, code);
	}
}

struct jit_code *code_map_find(struct code_map *map, uint64_t address)
{
	struct cached_answer *cached =
		&map->cache[address * 0x9e3779b97f4a7c15ull >> (64 - CACHE_BITS)];
	if (cached->address != address || cached->version != map->version)
		*cached = (struct cached_answer){ address, map->version,
						  last_within(map, address, address + 1) };
	return cached->code;
}

const struct jit_code *code_map_newest(struct code_map *map, uint64_t start)
{
	const struct jit_code *code =
		g_hash_table_lookup(map->coming_by_start, &start) ?: code_map_find(map, start);
	return code && code->start == start ? code : NULL;
}

uint64_t code_map_dropped(const struct code_map *map)
{
	return map->dropped;
}
