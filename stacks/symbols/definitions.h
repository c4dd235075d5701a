/* Which symbols DWARF knows as functions that were written out, and not as mere aliases. */
#pragma once

#include "base/address.h"
#include "stacks/symbols/dwarf_entry.h"

struct definitions;

struct definitions *definitions_new(void);
void definitions_free(struct definitions *definitions);

/* Walks @unit, unless it has done so before. */
void definitions_add_unit(struct definitions *definitions, Dwarf_Die *unit);

/* Whether @symbol is defined with the code at @start, or with code that is gone. */
bool definitions_have(const struct definitions *definitions, const char *symbol,
		      struct file_address start);
