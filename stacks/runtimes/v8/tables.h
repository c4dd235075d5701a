/* Reads where each instruction of a function's code comes from, whatever its tier. */
#pragma once

#include "stacks/runtimes/v8/functions.h"
#include "stacks/runtimes/v8/positions.h"

struct v8_inlined_call {
	/* In the caller. */
	struct v8_position position;
	const struct v8_named_function *callee;
};

typedef struct v8_tables {
	/* Of struct v8_position_entry, and of struct v8_inlined_call. */
	GArray *entries, *calls;
	/* An entry then holds for its own offset only. */
	bool is_sparse;
	/* Optimised code ends in its exits to the interpreter. Once it is given up, its running
	 * calls return to those. For each, the offset that the call had returned to, or 0. */
	int32_t exits_start;
	GArray *returns;
} v8_tables;

#define V8_EXIT_SIZE 4

/* @tables is to be cleared even if it fails. Without positions it has no entries. */
bool v8_tables_read(struct v8_tables *tables, struct v8_heap *heap, struct v8_name_cache *cache,
		    const struct engine_frame *frame, const struct v8_code *code);
void v8_tables_clear(struct v8_tables *tables);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(v8_tables, v8_tables_clear)
