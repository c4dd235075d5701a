/* Finds what -gsplit-dwarf leaves in a .dwo file or a .dwp package. libdw could open the former,
 * but would take whatever path the target names, and only under profd's own root. */
#pragma once

#include "stacks/target/image/debug_file.h"
#include "stacks/target/image/dwarf_sections.h"

/* One thread at a time. */
struct split_units;

/* @addresses and @ranges are the program's .debug_addr and .debug_ranges. All three arguments must
 * outlive the result. */
struct split_units *split_units_new(const struct debug_search *search, const Elf_Data *addresses,
				    const Elf_Data *ranges);
void split_units_free(struct split_units *units);

/* Sets @unit, which lives as long as @units. False where @skeleton is a whole unit, or no file has
 * its id. */
bool split_units_find(struct split_units *units, Dwarf_Die *skeleton, Dwarf_Die *unit);

/* As dwarf_sections_are_unchanged(). */
bool split_units_are_unchanged(const struct split_units *units);
