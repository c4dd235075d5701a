/* Which entry of a unit lies in which. DWARF's own links lead only inwards. */
#pragma once

#include <glib.h>

#include "stacks/symbols/dwarf_entry.h"

/* One thread at a time. It walks a unit at the first question about one of its entries. */
struct scope_index;

struct scope_index *scope_index_new(void);
void scope_index_free(struct scope_index *index);

/* Moves @entry, a function or a scope, to the nearest function, type or namespace around it. */
bool scope_index_ascend(struct scope_index *index, Dwarf_Die *entry);

/* Of Dwarf_Die, or NULL: the declarations in the unit of @function that have its name and no
 * linkage name. Lives as long as the index. */
const GArray *scope_index_namesakes(struct scope_index *index, Dwarf_Die *function);

/* False where the unit of @entry leaves out all parameters, as with -g1. */
bool scope_index_has_parameters(struct scope_index *index, Dwarf_Die *entry);
