/* Says which function an entry of DWARF is, alike for its inlined copies and its own code. */
#pragma once

#include "stacks/symbols/inline_tree.h"
#include "stacks/symbols/source_paths.h"
#include "stacks/symbols/symbol_names.h"

/* Belongs to the pool's thread. */
struct dwarf_functions;

struct dwarf_unit {
	/* They differ for a split unit: its skeleton has the line table. */
	Dwarf_Die skeleton, whole;
	struct inline_tree *tree;
};

/* The arguments must outlive the result. */
struct dwarf_functions *dwarf_functions_new(struct source_paths *paths,
					    struct symbol_names *symbols);
void dwarf_functions_free(struct dwarf_functions *functions);

/* All of a line but the file and the number. The function is NULL where its name lies in an
 * alternate file that was not found. */
struct source_line dwarf_functions_describe(struct dwarf_functions *functions,
					    struct dwarf_unit *unit, Dwarf_Die entry);

/* The same for code that has a @symbol, which gives the name. */
struct source_line dwarf_functions_describe_symbol(struct dwarf_functions *functions,
						   struct dwarf_unit *unit, Dwarf_Die entry,
						   struct symbol_function *symbol);
