/* Finds which of many address ranges holds an address. Ranges may nest. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct range {
	uint64_t start;
	uint32_t size;
	uint32_t value;
};

/* All zeros is an empty index. Add every range, sort once, then find. */
typedef struct range_index {
	struct range *ranges;
	/* For each range, the last earlier one that holds its start, counted from 1. */
	uint32_t *enclosing;
	uint32_t count, capacity;
} range_index;

/* Leaves out a range that is empty, or 4 GiB long. */
void range_index_add(struct range_index *index, uint64_t start, uint64_t end, uint32_t value);
void range_index_sort(struct range_index *index);
void range_index_clear(struct range_index *index);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(range_index, range_index_clear)

/* Of the ranges that hold @address, the one that starts last; of several such, the one that was
 * added last. NULL where there is none. */
const struct range *range_index_find(const struct range_index *index, uint64_t address);
/* The next in that order, after @range. */
const struct range *range_index_find_next(const struct range_index *index,
					  const struct range *range, uint64_t address);
