/* The index is a header, a hash table of unit ids, the row of each slot, and two tables of rows:
 * offsets, led by a row that names the columns, and sizes. See section 7.3.5 of DWARF 5. */
#include "stacks/symbols/dwarf_package.h"

#include <string.h>

#define GNU_VERSION 2
#define STANDARD_VERSION 5
#define MAX_COLUMNS 16
/* A table is at most two thirds full, so a true chain is far shorter. */
#define MAX_PROBES 1024

struct header {
	uint32_t version, columns, units, slots;
};

/* The names of columns. In GNU's version, 8 stands for macros. */
static const uint32_t section_codes[PART_COUNT] = {
	[PART_INFO] = 1, [PART_ABBREV] = 3, [PART_STR_OFFSETS] = 6, [PART_RNGLISTS] = 8
};

static uint32_t word_at(const uint8_t *table, uint64_t index)
{
	uint32_t word;
	memcpy(&word, table + index * sizeof(word), sizeof(word));
	return word;
}

/* From 1, or 0. */
static uint32_t find_row(const uint8_t *ids, uint32_t slots, uint64_t unit_id)
{
	const uint8_t *rows = ids + (uint64_t)slots * sizeof(unit_id);
	uint64_t mask = slots - 1, slot = unit_id & mask, step = (unit_id >> 32 & mask) | 1;
	for (int i = 0; i < MAX_PROBES; i++, slot = (slot + step) & mask) {
		uint32_t row = word_at(rows, slot);
		if (!row || memcmp(ids + slot * sizeof(unit_id), &unit_id, sizeof(unit_id)) == 0)
			return row;
	}
	return 0;
}

bool dwarf_package_find(const uint8_t *index, size_t size, uint64_t unit_id,
			struct package_share shares[PART_COUNT])
{
	struct header header;
	if (size < sizeof(header))
		return false;
	memcpy(&header, index, sizeof(header));
	if ((header.version != GNU_VERSION && header.version != STANDARD_VERSION) ||
	    !header.slots || header.columns > MAX_COLUMNS)
		return false;
	uint64_t slots_size = header.slots * (sizeof(unit_id) + sizeof(uint32_t));
	uint64_t rows_size = (2 * (uint64_t)header.units + 1) * header.columns * sizeof(uint32_t);
	if (sizeof(header) + slots_size + rows_size > size)
		return false;
	uint64_t row = find_row(index + sizeof(header), header.slots, unit_id);
	if (!row || row > header.units)
		return false;

	const uint8_t *cells = index + sizeof(header) + slots_size;
	size_t known_parts = header.version == GNU_VERSION ? PART_RNGLISTS : PART_COUNT;
	memset(shares, 0, PART_COUNT * sizeof(*shares));
	for (uint32_t column = 0; column < header.columns; column++)
		for (size_t part = 0; part < known_parts; part++)
			if (word_at(cells, column) == section_codes[part])
				shares[part] = (struct package_share){
					word_at(cells, row * header.columns + column),
					word_at(cells,
						(header.units + row) * header.columns + column)
				};
	return true;
}
