/* Decodes V8's tables that lead from an offset in code to a position in a script. All of their
 * bytes are untrusted. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define V8_NO_POSITION (-1)
#define V8_NOT_INLINED (-1)
/* The offset in bytecode of a function's prologue. */
#define V8_FUNCTION_ENTRY (-1)

struct v8_position {
	/* In UTF-16 units from the start of the source. */
	int32_t character;
	/* An index among the code's inlined calls. */
	int32_t inlining;
};

/* The code from @offset up to the next entry comes from @position. */
struct v8_position_entry {
	int32_t offset;
	struct v8_position position;
};

struct v8_position v8_position_unpack(uint64_t packed);

/* Appends a table's entries, by rising offset. False if it is damaged. @has_flag_bits: an offset's
 * two lowest bits are flags, as from V8 14 on; before, its sign was the only flag. */
bool v8_positions_decode(const uint8_t *bytes, size_t size, bool has_flag_bits, GArray *entries);

/* The last entry at or before @offset, or NULL. */
const struct v8_position_entry *v8_positions_find(const struct v8_position_entry *entries,
						  size_t count, int32_t offset);

/* Whether optimised code's @entries may be wrong for @offset. @is_sparse: they come from its exits,
 * and each holds for its own offset alone. */
bool v8_positions_are_guess(const struct v8_position_entry *entries, size_t count, int32_t offset,
			    bool is_sparse, bool has_inlined_calls);

/* V8's own table: for operands of 1, 2 and 4 bytes, the size of each of @count instructions. */
struct v8_bytecode_sizes {
	const uint8_t *sizes;
	size_t count;
};

/* Appends the entries of baseline code. Its table has the size of the prologue's machine code, and
 * then of each instruction's of @bytecode, whose entries are @positions. False if they disagree. */
bool v8_baseline_decode(GBytes *table, GBytes *bytecode, struct v8_bytecode_sizes sizes,
			const GArray *positions, GArray *entries);
