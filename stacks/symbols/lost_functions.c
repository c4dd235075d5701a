/* Folded functions have the same code, so their parameters and variables agree one by one. */
#include "stacks/symbols/lost_functions.h"

/* Bounds the comparisons for each function. */
#define MOST_LOST_FUNCTIONS 256

static bool is_lost(Dwarf_Die *entry)
{
	static const unsigned signs[] = { DW_AT_low_pc, DW_AT_ranges, DW_AT_declaration,
					  DW_AT_inline, DW_AT_abstract_origin };
	if (dwarf_tag(entry) != DW_TAG_subprogram)
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(signs); i++)
		if (dwarf_hasattr(entry, signs[i]))
			return false;
	return true;
}

GArray *lost_functions_list(Dwarf_Die *unit)
{
	GArray *lost = g_array_new(FALSE, FALSE, sizeof(Dwarf_Die));
	Dwarf_Die entry;
	for (int end = dwarf_child(unit, &entry); !end && lost->len < MOST_LOST_FUNCTIONS;
	     end = dwarf_siblingof(&entry, &entry))
		if (is_lost(&entry))
			g_array_append_val(lost, entry);
	return lost;
}

static bool is_variable(Dwarf_Die *entry)
{
	return dwarf_tag(entry) == DW_TAG_formal_parameter || dwarf_tag(entry) == DW_TAG_variable;
}

/* Moves @entry on to a variable, if it is none. @end is the result of the last move. */
static bool find_variable(Dwarf_Die *entry, int end)
{
	while (!end && !is_variable(entry))
		end = dwarf_siblingof(entry, entry);
	return !end;
}

static bool is_like(Dwarf_Die a, Dwarf_Die b)
{
	if (dwarf_tag(&a) != dwarf_tag(&b))
		return false;
	if (g_strcmp0(dwarf_diename(&a), dwarf_diename(&b)) == 0)
		return true;
	return entry_follow(&a, DW_AT_type) && entry_follow(&b, DW_AT_type) && a.addr == b.addr;
}

static bool have_like_variables(Dwarf_Die a, Dwarf_Die b)
{
	if (dwarf_hasattr_integrate(&a, DW_AT_type) != dwarf_hasattr_integrate(&b, DW_AT_type))
		return false;
	bool has_a = find_variable(&a, dwarf_child(&a, &a));
	bool has_b = find_variable(&b, dwarf_child(&b, &b));
	while (has_a && has_b && is_like(a, b)) {
		has_a = find_variable(&a, dwarf_siblingof(&a, &a));
		has_b = find_variable(&b, dwarf_siblingof(&b, &b));
	}
	return !has_a && !has_b;
}

uint32_t lost_functions_count_like(const GArray *lost, Dwarf_Die function)
{
	entry_follow(&function, DW_AT_abstract_origin);
	uint32_t count = 0;
	for (guint i = 0; i < lost->len; i++)
		count += have_like_variables(g_array_index(lost, Dwarf_Die, i), function);
	return count;
}
