/* Reads attributes of DWARF's entries, and walks a unit's entries in one pass. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdbool.h>

/* These three also ask the entry's abstract origin and declaration. NULL or 0 where it has none. */
const char *entry_text(Dwarf_Die *entry, unsigned attribute_name);
uint32_t entry_number(Dwarf_Die *entry, unsigned attribute_name);
bool entry_flag(Dwarf_Die *entry, unsigned attribute_name);

const char *entry_linkage_name(Dwarf_Die *entry);

/* Moves @entry to the one that its own attribute refers to, if it has that. */
bool entry_follow(Dwarf_Die *entry, unsigned attribute_name);

/* The entry that all copies of a function lead back to, in the scope that declares it. */
Dwarf_Die entry_declaration(Dwarf_Die function);

enum language { LANGUAGE_OTHER, LANGUAGE_C, LANGUAGE_CPP, LANGUAGE_ADA };

enum language unit_language(Dwarf_Die *unit);

/* Returns whether to visit the children, who get the @context that it leaves. */
typedef bool entry_visitor(void *data, Dwarf_Die *entry, uint32_t *context);

/* Visits the entries below @parent in the order in which they lie. */
void entries_walk(Dwarf_Die *parent, entry_visitor *visit, void *data, uint32_t context);

/* Whether an entry with this tag, other than a function or an inlined call, may hold functions. */
bool tag_is_scope(int tag);

/* Linkers leave the debug information of discarded code at 0 or 1. */
static inline bool is_discarded(uint64_t address)
{
	return address <= 1;
}
