/* Thin helpers over libdw. Every chain of references is bounded, since a file may hold a cycle. */
#include "stacks/symbols/dwarf_entry.h"

#define MAX_REFERENCES 8
#define MAX_NESTING 512

/* Codes that DWARF added after version 5, and that elfutils 0.188 has no names for. */
enum {
	CODE_CPP_17 = 0x2a,
	CODE_CPP_20 = 0x2b,
	CODE_C_17 = 0x2c,
	CODE_ADA_2005 = 0x2e,
	CODE_ADA_2012 = 0x2f,
};

const char *entry_text(Dwarf_Die *entry, unsigned attribute_name)
{
	Dwarf_Attribute attribute;
	return dwarf_formstring(dwarf_attr_integrate(entry, attribute_name, &attribute));
}

uint32_t entry_number(Dwarf_Die *entry, unsigned attribute_name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;
	Dwarf_Attribute *found = dwarf_attr_integrate(entry, attribute_name, &attribute);
	return dwarf_formudata(found, &number) == 0 ? (uint32_t)number : 0;
}

bool entry_flag(Dwarf_Die *entry, unsigned attribute_name)
{
	Dwarf_Attribute attribute;
	bool is_set;
	Dwarf_Attribute *found = dwarf_attr_integrate(entry, attribute_name, &attribute);
	return dwarf_formflag(found, &is_set) == 0 && is_set;
}

const char *entry_linkage_name(Dwarf_Die *entry)
{
	return entry_text(entry, DW_AT_linkage_name) ?: entry_text(entry, DW_AT_MIPS_linkage_name);
}

bool entry_follow(Dwarf_Die *entry, unsigned attribute_name)
{
	Dwarf_Attribute attribute;
	Dwarf_Die target;
	if (!dwarf_formref_die(dwarf_attr(entry, attribute_name, &attribute), &target))
		return false;
	*entry = target;
	return true;
}

Dwarf_Die entry_declaration(Dwarf_Die function)
{
	for (int i = 0; i < MAX_REFERENCES; i++)
		if (!entry_follow(&function, DW_AT_abstract_origin) &&
		    !entry_follow(&function, DW_AT_specification))
			break;
	return function;
}

/* dwarf_srclang() would open the split file that a skeleton names. */
enum language unit_language(Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;
	Dwarf_Word code;
	if (dwarf_formudata(dwarf_attr(unit, DW_AT_language, &attribute), &code) != 0)
		return LANGUAGE_OTHER;
	if (code == DW_LANG_C89 || code == DW_LANG_C || code == DW_LANG_C99 ||
	    code == DW_LANG_C11 || code == CODE_C_17)
		return LANGUAGE_C;
	if (code == DW_LANG_C_plus_plus || code == DW_LANG_C_plus_plus_03 ||
	    code == DW_LANG_C_plus_plus_11 || code == DW_LANG_C_plus_plus_14 ||
	    code == CODE_CPP_17 || code == CODE_CPP_20)
		return LANGUAGE_CPP;
	if (code == DW_LANG_Ada83 || code == DW_LANG_Ada95 || code == CODE_ADA_2005 ||
	    code == CODE_ADA_2012)
		return LANGUAGE_ADA;
	return LANGUAGE_OTHER;
}

bool tag_is_scope(int tag)
{
	switch (tag) {
	case DW_TAG_lexical_block:
	case DW_TAG_try_block:
	case DW_TAG_catch_block:
	case DW_TAG_namespace:
	case DW_TAG_module:
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
	case DW_TAG_enumeration_type:
		return true;
	default:
		return false;
	}
}

struct walk {
	entry_visitor *visit;
	void *data;
};

/* Where a list of siblings ends, libdw reports the address of its final zero. Going on from there
 * saves parsing a subtree again for each level above it. Returns that address, or NULL. */
/* NOLINTNEXTLINE(misc-no-recursion): MAX_NESTING bounds it. */
static uint8_t *walk_siblings(const struct walk *walk, Dwarf_Die entry, uint32_t outer, int depth)
{
	for (;;) {
		uint32_t context = outer;
		Dwarf_Die next = { 0 };
		if (walk->visit(walk->data, &entry, &context) && depth < MAX_NESTING &&
		    dwarf_child(&entry, &next) == 0) {
			uint8_t *end = walk_siblings(walk, next, context, depth + 1);
			if (!end ||
			    !dwarf_die_addr_die(dwarf_cu_getdwarf(entry.cu), end + 1, &next) ||
			    next.cu != entry.cu)
				return NULL;
			if (end[1] == 0)
				return end + 1;
		} else {
			next.addr = NULL;
			int outcome = dwarf_siblingof(&entry, &next);
			if (outcome != 0)
				return outcome > 0 ? next.addr : NULL;
		}
		if ((char *)next.addr <= (char *)entry.addr)
			return NULL;
		entry = next;
	}
}

void entries_walk(Dwarf_Die *parent, entry_visitor *visit, void *data, uint32_t context)
{
	Dwarf_Die first;
	if (dwarf_child(parent, &first) == 0)
		walk_siblings(&(struct walk){ visit, data }, first, context, 0);
}
