/* The functions of one compilation unit and the calls inlined into them, indexed by address. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

#include "base/address.h"

struct inline_tree;

/* Walks @unit once. @base is what libdw leaves out of a split unit's range lists; else 0. */
struct inline_tree *inline_tree_new(Dwarf_Die *unit, uint64_t base);
void inline_tree_free(struct inline_tree *tree);

/* Writes the entries of the calls inlined at @address, innermost first, and last that of their
 * function. Returns how many. Past @capacity, the outer calls are left out. */
size_t inline_tree_find(const struct inline_tree *tree, struct file_address address,
			Dwarf_Die *entries, size_t capacity);

/* An address in a copy of the function that was not inlined, if this unit has one. */
bool inline_tree_find_body(struct inline_tree *tree, const Dwarf_Die *declaration,
			   struct file_address *address);
