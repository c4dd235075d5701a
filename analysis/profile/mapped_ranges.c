/* Reserved and writable ranges lie in two trees, so that a change of protection meets only those
 * that it changes. */
#include "analysis/profile/mapped_ranges.h"

#include "analysis/profile/order.h"

/* How many ranges one change may pass over or leave behind. No real call comes near it, and it
 * keeps a false stream from taking quadratic time. */
#define MOST_RANGES_KEPT 64

struct range {
	uint64_t start, end;
	/* The number of the change that made it. */
	uint64_t birth;
	uint64_t flags;
	void *owner;
};

/* An mremap() that has begun. Other threads may be given its old addresses before it ends. */
struct remap {
	uint64_t serial;
	struct range old;
	/* What the new range will be. */
	enum mapping_action action;
};

struct mapped_ranges {
	/* Sets of struct range, in order of their ends. No two of either overlap. */
	GTree *reserved, *writable;
	/* Of struct remap, by serial. */
	GHashTable *remaps;
	uint64_t change_count;
	memory_releaser *release;
	void *data;
};

static int compare_ends(const void *left, const void *right, void *unused)
{
	const struct range *a = left, *b = right;
	return COMPARE(a->end, b->end);
}

struct mapped_ranges *mapped_ranges_new(memory_releaser *release, void *data)
{
	struct mapped_ranges *ranges = g_new(struct mapped_ranges, 1);
	*ranges = (struct mapped_ranges){
		.reserved = g_tree_new_full(compare_ends, NULL, g_free, NULL),
		.writable = g_tree_new_full(compare_ends, NULL, g_free, NULL),
		.remaps = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free),
		.release = release,
		.data = data,
	};
	return ranges;
}

/* The first range that has a byte from @start up to @end, or NULL. */
static struct range *first_within(GTree *tree, uint64_t start, uint64_t end)
{
	GTreeNode *node = g_tree_upper_bound(tree, &(struct range){ .end = start });
	struct range *range = node ? g_tree_node_key(node) : NULL;
	return range && start < end && range->start < end ? range : NULL;
}

static void insert(GTree *tree, struct range range)
{
	if (range.start < range.end)
		g_tree_insert(tree, g_memdup2(&range, sizeof(range)), NULL);
}

/* Takes the part of @range that lies within @bounds out of @tree, and from its owner. */
static struct range cut(struct mapped_ranges *ranges, GTree *tree, struct range *range,
			struct range bounds)
{
	struct range part = *range, before = *range;
	before.end = part.start = MAX(range->start, bounds.start);
	part.end = MIN(range->end, bounds.end);
	if (part.end < range->end)
		range->start = part.end;
	else
		g_tree_remove(tree, range);
	insert(tree, before);
	if (part.owner)
		ranges->release(part.owner, part.end - part.start, ranges->data);
	part.owner = NULL;
	return part;
}

/* Spares the ranges that were made after @bounds. */
static void clear_tree(struct mapped_ranges *ranges, GTree *tree, struct range bounds)
{
	unsigned spared = 0;
	for (struct range *range; (range = first_within(tree, bounds.start, bounds.end));) {
		if (range->birth > bounds.birth && spared++ < MOST_RANGES_KEPT)
			bounds.start = range->end;
		else
			cut(ranges, tree, range, bounds);
	}
}

static void clear(struct mapped_ranges *ranges, struct range bounds)
{
	clear_tree(ranges, ranges->reserved, bounds);
	clear_tree(ranges, ranges->writable, bounds);
}

void mapped_ranges_free(struct mapped_ranges *ranges)
{
	clear(ranges, (struct range){ .end = UINT64_MAX, .birth = UINT64_MAX });
	g_tree_unref(ranges->reserved);
	g_tree_unref(ranges->writable);
	g_hash_table_unref(ranges->remaps);
	g_free(ranges);
}

static void add_writable(struct mapped_ranges *ranges, struct range range,
			 struct mapping_gain *gain)
{
	uint64_t size = range.end - range.start;
	uint64_t least =
		range.flags & MAPPING_EXECUTABLE ? LEAST_SPARSE_CODE_SIZE : LEAST_SPARSE_SIZE;
	bool is_sparse = range.flags & MAPPING_NORESERVE && size >= least;
	*(is_sparse ? &gain->sparse : &gain->memory) += size;
	if (is_sparse)
		range.owner = NULL;
	insert(ranges->writable, range);
}

static void replace(struct mapped_ranges *ranges, enum mapping_action action, struct range range,
		    struct mapping_gain *gain)
{
	clear(ranges, range);
	if (action == MAPPING_WRITABLE) {
		add_writable(ranges, range, gain);
	} else if (action == MAPPING_RESERVED) {
		range.owner = NULL;
		insert(ranges->reserved, range);
	}
}

static void open_reserved(struct mapped_ranges *ranges, struct range bounds,
			  struct mapping_gain *gain)
{
	for (struct range *range;
	     (range = first_within(ranges->reserved, bounds.start, bounds.end));) {
		struct range part = cut(ranges, ranges->reserved, range, bounds);
		part.flags = (part.flags & MAPPING_NORESERVE) | (bounds.flags & MAPPING_EXECUTABLE);
		part.birth = bounds.birth;
		part.owner = bounds.owner;
		add_writable(ranges, part, gain);
	}
}

/* Joins neighbours, so that opening them again is one step. */
static void close_writable(struct mapped_ranges *ranges, struct range bounds)
{
	struct range run = { 0 };
	unsigned run_count = 0;
	for (struct range *range;
	     (range = first_within(ranges->writable, bounds.start, bounds.end));) {
		struct range part = cut(ranges, ranges->writable, range, bounds);
		part.flags &= MAPPING_NORESERVE;
		part.birth = bounds.birth;
		if (part.start == run.end && part.flags == run.flags && run_count) {
			run.end = part.end;
		} else if (run_count < MOST_RANGES_KEPT) {
			insert(ranges->reserved, run);
			run = part;
			run_count++;
		}
	}
	insert(ranges->reserved, run);
}

static void begin_remap(struct mapped_ranges *ranges, struct range old, uint64_t serial)
{
	const struct range *reserved = first_within(ranges->reserved, old.start, old.start + 1);
	const struct range *source =
		reserved ?: first_within(ranges->writable, old.start, old.start + 1);
	struct remap *remap = g_new(struct remap, 1);
	old.flags = source ? source->flags : 0;
	*remap = (struct remap){ serial, old,
				 reserved ? MAPPING_RESERVED
				 : source ? MAPPING_WRITABLE
					  : MAPPING_REMOVED };
	g_hash_table_replace(ranges->remaps, &remap->serial, remap);
}

static void end_remap(struct mapped_ranges *ranges, struct range range, uint64_t serial,
		      struct mapping_gain *gain)
{
	const struct remap *remap = g_hash_table_lookup(ranges->remaps, &serial);
	if (remap && range.start < range.end) {
		clear(ranges, remap->old);
		range.flags = remap->old.flags;
	}
	replace(ranges, remap ? remap->action : MAPPING_REMOVED, range, gain);
	g_hash_table_remove(ranges->remaps, &serial);
}

static void disown(struct mapped_ranges *ranges, uint64_t address)
{
	struct range *range = first_within(ranges->writable, address, address + 1);
	if (range && range->owner)
		ranges->release(g_steal_pointer(&range->owner), range->end - range->start,
				ranges->data);
}

struct mapping_gain mapped_ranges_apply(struct mapped_ranges *ranges, struct mapping_change change,
					void *owner)
{
	struct range range = {
		.start = change.start,
		.end = change.start + MIN(change.length, UINT64_MAX - change.start),
		.birth = ++ranges->change_count,
		.flags = change.detail,
		.owner = owner,
	};
	struct mapping_gain gain = { 0 };
	if (change.action <= MAPPING_WRITABLE)
		replace(ranges, change.action, range, &gain);
	else if (change.action == MAPPING_OPENED)
		open_reserved(ranges, range, &gain);
	else if (change.action == MAPPING_CLOSED)
		close_writable(ranges, range);
	else if (change.action == MAPPING_REMAP_BEGIN)
		begin_remap(ranges, range, change.detail);
	else if (change.action == MAPPING_REMAP_END)
		end_remap(ranges, range, change.detail, &gain);
	else if (change.action == MAPPING_DISOWNED)
		disown(ranges, range.start);
	return gain;
}

static struct mapping_change change_of(const struct range *range, enum mapping_action action,
				       uint64_t detail)
{
	return (struct mapping_change){ range->start, range->end - range->start, action, detail };
}

struct mapping_change mapped_ranges_disowning(const struct mapped_ranges *ranges, uint64_t address)
{
	const struct range *range = first_within(ranges->writable, address, address + 1);
	return range && range->owner ? change_of(range, MAPPING_DISOWNED, 0)
				     : (struct mapping_change){ 0 };
}

/* A change of a description, and the birth of what it makes. */
struct step {
	uint64_t birth;
	struct mapping_change change;
};

static int compare_births(const void *left, const void *right)
{
	const struct step *a = left, *b = right;
	return COMPARE(a->birth, b->birth);
}

static void add_step(GArray *steps, const struct range *range, enum mapping_action action,
		     uint64_t detail)
{
	struct step step = { range->birth, change_of(range, action, detail) };
	g_array_append_val(steps, step);
}

static void describe_tree(GArray *steps, GTree *tree, enum mapping_action action)
{
	for (GTreeNode *node = g_tree_node_first(tree); node; node = g_tree_node_next(node)) {
		const struct range *range = g_tree_node_key(node);
		add_step(steps, range, action, range->flags);
	}
}

/* If its source has been replaced since it began, one byte stands in for that. */
static void describe_remap(GArray *steps, const struct mapped_ranges *ranges,
			   const struct remap *remap)
{
	struct range first = { remap->old.start, remap->old.start + 1, .birth = remap->old.birth };
	const struct range *source =
		first_within(ranges->reserved, first.start, first.end)
			?: first_within(ranges->writable, first.start, first.end);
	bool is_replaced = !source || source->birth > first.birth;
	if (is_replaced)
		add_step(steps, &first, remap->action, remap->old.flags);
	add_step(steps, &remap->old, MAPPING_REMAP_BEGIN, remap->serial);
	if (is_replaced)
		add_step(steps, &first, MAPPING_REMOVED, 0);
}

GArray *mapped_ranges_describe(const struct mapped_ranges *ranges)
{
	g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(struct step));
	describe_tree(steps, ranges->reserved, MAPPING_RESERVED);
	describe_tree(steps, ranges->writable, MAPPING_WRITABLE);
	GHashTableIter each;
	g_hash_table_iter_init(&each, ranges->remaps);
	for (struct remap *remap; g_hash_table_iter_next(&each, NULL, (void **)&remap);)
		describe_remap(steps, ranges, remap);
	/* The end of an mremap() spares what is younger than its beginning. The sort is stable. */
	g_array_sort(steps, compare_births);
	GArray *changes = g_array_new(FALSE, FALSE, sizeof(struct mapping_change));
	for (guint i = 0; i < steps->len; i++)
		g_array_append_val(changes, g_array_index(steps, struct step, i).change);
	return changes;
}
