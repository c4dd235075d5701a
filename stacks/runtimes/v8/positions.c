/* Decodes position tables, and the table that leads from baseline code to bytecode. */
#include "stacks/runtimes/v8/positions.h"

#include "stacks/runtimes/v8/numbers.h"

/* The first two instructions only widen the operands of the one that follows. */
#define WIDENING_PREFIXES 2

struct v8_position v8_position_unpack(uint64_t packed)
{
	/* The lowest bit marks a line of V8's own sources. */
	if (packed & 1)
		return (struct v8_position){ V8_NO_POSITION, V8_NOT_INLINED };
	return (struct v8_position){ (int32_t)(packed >> 1 & 0x3fffffff) - 1,
				     (int32_t)(packed >> 31 & 0xffff) - 1 };
}

static bool add_entry(GArray *entries, int64_t offset, struct v8_position position)
{
	struct v8_position_entry entry = { (int32_t)offset, position };
	g_array_append_val(entries, entry);
	return offset <= INT32_MAX;
}

bool v8_positions_decode(const uint8_t *bytes, size_t size, bool has_flag_bits, GArray *entries)
{
	if (!size)
		return true;
	struct numbers numbers = { bytes, bytes + size };
	int64_t offset = V8_FUNCTION_ENTRY;
	for (uint64_t packed = 0, step, change; numbers.at < numbers.end;) {
		if (!take_number(&numbers, &step) || step > UINT32_MAX ||
		    !take_number(&numbers, &change))
			return false;
		offset += (int64_t)(step >> (has_flag_bits ? 2 : 1));
		packed += change >> 1 ^ -(change & 1);
		if (!add_entry(entries, offset, v8_position_unpack(packed)))
			return false;
	}
	return true;
}

const struct v8_position_entry *v8_positions_find(const struct v8_position_entry *entries,
						  size_t count, int32_t offset)
{
	size_t low = 0, high = count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (entries[middle].offset <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &entries[low - 1] : NULL;
}

/* With its prefix; 0 where there is no whole instruction. */
static size_t instruction_size(const uint8_t *at, size_t left, struct v8_bytecode_sizes sizes)
{
	bool has_prefix = *at < WIDENING_PREFIXES;
	if (left <= has_prefix || at[has_prefix] >= sizes.count)
		return 0;
	size_t row = has_prefix ? *at + 1 : 0;
	size_t size = sizes.sizes[row * sizes.count + at[has_prefix]];
	return size && size + has_prefix <= left ? size + has_prefix : 0;
}

bool v8_baseline_decode(GBytes *table, GBytes *bytecode, struct v8_bytecode_sizes sizes,
			const GArray *positions, GArray *entries)
{
	size_t table_size, code_size;
	const uint8_t *bytes = g_bytes_get_data(table, &table_size);
	const uint8_t *code = g_bytes_get_data(bytecode, &code_size);
	if (!table_size || code_size > INT32_MAX)
		return false;
	struct numbers numbers = { bytes, bytes + table_size };
	const struct v8_position_entry *last = NULL;
	uint64_t start = 0, length;
	for (int64_t at = V8_FUNCTION_ENTRY; at < (int64_t)code_size; start += length) {
		const struct v8_position_entry *entry =
			v8_positions_find((void *)positions->data, positions->len, (int32_t)at);
		if (entry != last && !add_entry(entries, (int64_t)start, entry->position))
			return false;
		last = entry;
		size_t size = at < 0 ? 1 : instruction_size(code + at, code_size - at, sizes);
		if (!size || !take_number(&numbers, &length) || length > INT32_MAX)
			return false;
		at += (int64_t)size;
	}
	return numbers.at == numbers.end;
}

/* The last entry also covers the slow paths, which lie behind the rest and have none. Code whose
 * exits cannot be read may hide inlined functions. */
bool v8_positions_are_guess(const struct v8_position_entry *entries, size_t count, int32_t offset,
			    bool is_sparse, bool has_inlined_calls)
{
	const struct v8_position_entry *entry = v8_positions_find(entries, count, offset);
	if (!entry)
		return is_sparse && (has_inlined_calls || !count);
	return is_sparse ? entry->offset != offset : entry == &entries[count - 1];
}
