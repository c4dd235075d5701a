/* The index of a .dwp file, which says where each split unit's share of each section lies. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum package_part { PART_INFO, PART_ABBREV, PART_STR_OFFSETS, PART_RNGLISTS, PART_COUNT };

struct package_share {
	/* As the index has them: the caller checks them against the section. */
	uint32_t offset, size;
};

/* @index is .debug_cu_index, in GNU's version 2 or DWARF's 5. A part that it lacks gets size 0. */
bool dwarf_package_find(const uint8_t *index, size_t size, uint64_t unit_id,
			struct package_share shares[PART_COUNT]);
