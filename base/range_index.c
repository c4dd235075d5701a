/* A sorted array of ranges, each linked to the one around it. */
#include "base/range_index.h"

#include <stdbool.h>

#define DIGIT_BITS 8
#define DIGIT_COUNT (1 << DIGIT_BITS)

void range_index_add(struct range_index *index, uint64_t start, uint64_t end, uint32_t value)
{
	if (end <= start || end - start > UINT32_MAX || index->count > INT32_MAX)
		return;
	if (index->count == index->capacity) {
		index->capacity = MAX(16, 2 * index->capacity);
		index->ranges = g_renew(struct range, index->ranges, index->capacity);
	}
	index->ranges[index->count++] = (struct range){ start, (uint32_t)(end - start), value };
}

static void sort_by_digit(const struct range *from, struct range *to, uint32_t count,
			  unsigned shift)
{
	uint32_t next[DIGIT_COUNT + 1] = { 0 };
	for (uint32_t i = 0; i < count; i++)
		next[(from[i].start >> shift) % DIGIT_COUNT + 1]++;
	for (unsigned digit = 1; digit < DIGIT_COUNT; digit++)
		next[digit] += next[digit - 1];
	for (uint32_t i = 0; i < count; i++)
		to[next[(from[i].start >> shift) % DIGIT_COUNT]++] = from[i];
}

/* A radix sort is stable, and several times quicker than qsort() on a compiler's symbols. */
static void sort_by_start(struct range_index *index)
{
	uint64_t varying_bits = 0;
	bool is_sorted = true;
	for (uint32_t i = 1; i < index->count; i++) {
		varying_bits |= index->ranges[i].start ^ index->ranges[0].start;
		is_sorted &= index->ranges[i].start >= index->ranges[i - 1].start;
	}
	if (is_sorted)
		return;
	g_autofree struct range *spare = g_new(struct range, index->count);
	for (unsigned shift = 0; shift < 64 && varying_bits >> shift; shift += DIGIT_BITS) {
		struct range *sorted = spare;
		sort_by_digit(index->ranges, sorted, index->count, shift);
		spare = index->ranges;
		index->ranges = sorted;
	}
}

/* Starts at the range with this @number, counted from 1. */
static const struct range *find_outwards(const struct range_index *index, uint32_t number,
					 uint64_t address)
{
	for (; number; number = index->enclosing[number - 1]) {
		const struct range *range = &index->ranges[number - 1];
		if (address - range->start < range->size)
			return range;
	}
	return NULL;
}

void range_index_sort(struct range_index *index)
{
	index->capacity = index->count;
	index->ranges = g_renew(struct range, index->ranges, index->count);
	sort_by_start(index);
	index->enclosing = g_new(uint32_t, index->count);
	for (uint32_t i = 0; i < index->count; i++) {
		const struct range *around = find_outwards(index, i, index->ranges[i].start);
		index->enclosing[i] = around ? (uint32_t)(around - index->ranges) + 1 : 0;
	}
}

void range_index_clear(struct range_index *index)
{
	g_free(index->ranges);
	g_free(index->enclosing);
	*index = (struct range_index){ 0 };
}

const struct range *range_index_find(const struct range_index *index, uint64_t address)
{
	uint32_t low = 0, high = index->count;
	while (low < high) {
		uint32_t middle = low + (high - low) / 2;
		if (index->ranges[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return find_outwards(index, low, address);
}

const struct range *range_index_find_next(const struct range_index *index,
					  const struct range *range, uint64_t address)
{
	return find_outwards(index, index->enclosing[range - index->ranges], address);
}
