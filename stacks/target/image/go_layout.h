/* What go_table.c and go_table_open.c share: where each release of Go keeps what in its table. */
#pragma once

#include <string.h>

#include "stacks/target/image/file_view.h"
#include "stacks/target/image/go_table.h"

/* A function's record starts with its address. The fields of go_table.c follow, and last a word
 * with the flags and the number of funcdata. Behind it lie the pcdata, then the funcdata. */
struct go_layout {
	/* 8 for whole addresses; 4 for offsets from the code's start, and from go:func.*. */
	uint8_t address_size;
	uint8_t record_size, funcdata_count_shift;
	/* Whether file numbers count within a compilation unit. */
	bool has_units;
	/* Which pcdata and funcdata describe inlined calls. */
	uint8_t inline_index, inline_tree;
	/* The size is 0 where calls cannot be read. */
	uint8_t call_size, call_name, call_parent_pc;
	/* 0 where the table has none. */
	uint8_t record_start_line, call_start_line;
};

struct go_table {
	struct file_view view;
	const uint8_t *bytes;
	size_t size;
	const struct go_layout *layout;
	uint64_t function_count, text_start;
	/* Where each part starts in the table. The records' offsets count from `records`. */
	uint64_t names, names_end, units, files, values, functions, records;
	/* Whether records say which functions are roots, and which switch stacks. */
	bool has_flags;
	/* Holds the inline trees; empty if they were not found. Its first byte has the address
	 * `funcdata_start`, as records give it. */
	struct file_view funcdata;
	uint64_t funcdata_start;
	bool lacks_inline_trees, has_callbacks;
};

/* A number of @width bytes, or 0 past the end. */
static inline uint64_t go_read(const uint8_t *bytes, size_t size, uint64_t at, size_t width)
{
	uint64_t number = 0;
	if (at < size && size - at >= width)
		memcpy(&number, bytes + at, width);
	return number;
}

static inline uint32_t go_word_at(const struct go_table *table, uint64_t at)
{
	return (uint32_t)go_read(table->bytes, table->size, at, sizeof(uint32_t));
}

/* The last words of the first records, joined by a bitwise or. */
uint32_t go_table_last_words(const struct go_table *table);

/* The address of some function's inline tree, as its record gives it; 0 where none has one. */
uint64_t go_table_any_inline_tree(const struct go_table *table);

/* Whether the funcdata hold the inline trees. True too of a table with no inlined calls. */
bool go_table_check_inline_trees(const struct go_table *table);
