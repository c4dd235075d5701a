/* What the events of managed runtimes add up to, whichever runtime raised them. */
#pragma once

#include "analysis/profile/statistics.h"

struct profile;

/* What is summed for each method or class. Times are nanoseconds. */
enum managed_sum {
	SUM_ALLOCATIONS,
	SUM_ALLOCATED_BYTES,
	SUM_COMPILES,
	SUM_FAILED_COMPILES,
	/* Without the compiles that nest in it. */
	SUM_COMPILE_TIME,
	SUM_CODE_BYTES,
	SUM_CALLS,
	SUM_TAIL_CALLS,
	SUM_EXCEPTION_LEAVES,
	/* A recursive call's time counts once. */
	SUM_TOTAL_TIME,
	/* Without that of the counted methods that it calls. */
	SUM_SELF_TIME,
	MANAGED_SUM_COUNT,
};

/* One process's method or class. Its name may come after its first use. */
struct managed {
	/* A number of the profile's strings. */
	uint32_t name;
	uint64_t sums[MANAGED_SUM_COUNT];
};

struct value_slot {
	/* Numbers of the profile's strings. In the summary, @method is 0. */
	uint32_t method, name;
	/* An enum profd_call_value. */
	uint32_t kind, index;
	/* Of all values, whether or not they found a place in @values. */
	uint64_t count;
	/* From a text to its struct value_count. */
	GHashTable *values;
};

GArray *value_slots_new(void);

struct heap_snapshot {
	uint32_t pid;
	/* False if some of its events were lost. */
	bool is_whole;
	uint64_t objects, bytes;
	/* Of struct heap_class, the most bytes first. */
	GArray *classes;
};

void heap_snapshot_free(struct heap_snapshot *snapshot);

/* The last is for pauses that collected nothing, or a generation past these. */
#define GC_GENERATION_COUNT 5
#define GC_OTHER (GC_GENERATION_COUNT - 1)

typedef struct runtime_summary {
	/* Of struct managed. Its index is its number. */
	GArray *managed;

	uint64_t collections[GC_GENERATION_COUNT];
	/* Under gc_generation_name(). */
	struct statistics pauses;
	uint64_t largest_heap;

	/* A key is a method's number above an index, and a kind. Of struct value_slot, by key. */
	struct key_table value_keys;
	GArray *value_slots;
	/* A key is a file above a line, and a method's number. Of uint64_t, by key. */
	struct key_table line_keys;
	GArray *line_hits;
	/* Of struct heap_snapshot: the last of each process. */
	GPtrArray *heaps;
} runtime_summary;

struct runtime_summary *runtime_summary_new(void);
void runtime_summary_free(struct runtime_summary *summary);

static inline struct managed *runtime_managed(const struct runtime_summary *summary, uint32_t id)
{
	return &g_array_index(summary->managed, struct managed, id);
}

/* Stops at the most that JSON's readers take. */
static inline void sum_add(uint64_t *sum, uint64_t more)
{
	*sum += MIN(more, INT64_MAX - *sum);
}

/* "generation 0", ..., "other". */
const char *gc_generation_name(unsigned generation);
/* NULL if there was none. */
const struct statistic *gc_pauses_of(const struct runtime_summary *summary, unsigned generation);

/* Of a struct managed's name. Never empty. */
const char *managed_name(const struct profile *profile, uint32_t name);

/* Of struct managed, one for each name that has some of @order or of @count, the greatest @order
 * first. Fills @total with the sums of them all. */
GArray *rank_managed(const struct profile *profile, enum managed_sum order, enum managed_sum count,
		     struct managed *total);
