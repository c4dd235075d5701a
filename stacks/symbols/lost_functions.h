/* Statics that gcc has folded into another. Where it goes on to specialise that one, they keep no
 * symbol. DWARF still defines them, with no code, and does not say where that went. */
#pragma once

#include <glib.h>

#include "stacks/symbols/dwarf_entry.h"

/* Of Dwarf_Die. */
GArray *lost_functions_list(Dwarf_Die *unit);

/* How many of @lost may have been folded into @function, to judge by their variables. */
uint32_t lost_functions_count_like(const GArray *lost, Dwarf_Die function);
