/* A number is in Pack200's coding UNSIGNED5. A line table is a list of differences. */
#include "stacks/runtimes/hotspot/compressed.h"

/* From this value on, a byte has another after it, which weighs 64 times as much. */
#define FIRST_HIGH_BYTE 192
#define END_OF_TABLE 0
#define LONG_ENTRY 0xff

bool hotspot_take_number(struct bytes *bytes, unsigned lowest_byte, uint32_t *number)
{
	*number = 0;
	for (unsigned i = 0; i < LONGEST_NUMBER; i++) {
		uint8_t byte;
		if (!bytes_take(bytes, &byte, 1) || byte < lowest_byte)
			return false;
		*number += (byte - lowest_byte) << 6 * i;
		if (byte < FIRST_HIGH_BYTE)
			break;
	}
	return true;
}

/* The lowest bit is the sign. The sum wraps around. */
static bool add_difference(struct bytes *bytes, unsigned lowest_byte, uint32_t *sum)
{
	uint32_t number;
	if (!hotspot_take_number(bytes, lowest_byte, &number))
		return false;
	*sum += number >> 1 ^ -(number & 1);
	return true;
}

struct line_entry {
	uint32_t index, line;
};

/* Moves @entry on to the next. At the table's end, or at damage, it takes nothing. */
static bool take_entry(struct bytes *table, unsigned lowest_byte, struct line_entry *entry)
{
	struct bytes rest = *table;
	uint8_t first;
	if (!bytes_take(&rest, &first, 1) || first == END_OF_TABLE)
		return false;
	if (first != LONG_ENTRY) {
		entry->index += first >> 3;
		entry->line += first & 7;
	} else if (!add_difference(&rest, lowest_byte, &entry->index) ||
		   !add_difference(&rest, lowest_byte, &entry->line)) {
		return false;
	}
	*table = rest;
	return true;
}

size_t hotspot_line_table_size(struct bytes bytes, unsigned lowest_byte)
{
	struct bytes rest = bytes;
	for (struct line_entry entry = { 0 }; take_entry(&rest, lowest_byte, &entry);)
		continue;
	return rest.left && *rest.at == END_OF_TABLE ? bytes.left - rest.left + 1 : 0;
}

/* The entries may be in any order. */
uint32_t hotspot_line_at(struct bytes table, unsigned lowest_byte, uint32_t index)
{
	struct line_entry entry = { 0 }, best = { 0 };
	while (take_entry(&table, lowest_byte, &entry)) {
		if (entry.index <= index && entry.index >= best.index)
			best = entry;
		if (entry.index == index)
			break;
	}
	return best.line <= UINT16_MAX ? best.line : 0;
}
