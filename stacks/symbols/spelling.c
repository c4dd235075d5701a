/* Follows chains of scopes and of types, each to a bounded length. */
#include "stacks/symbols/spelling.h"

#include "stacks/symbols/demangler.h"

#define MAX_QUALIFIERS 32
#define MAX_TYPE_STEPS 16
#define MAX_CHILDREN 256
#define MAX_SPELLED_LENGTH (64 << 10)

bool is_lambda_body(Dwarf_Die *function)
{
	return g_str_has_prefix(dwarf_diename(function) ?: "", "operator()") &&
	       entry_flag(function, DW_AT_artificial);
}

static const char *own_name(Dwarf_Die *entry, Dwarf_Die *inner)
{
	const char *name = dwarf_diename(entry);
	if (name)
		return name;
	if (dwarf_tag(entry) == DW_TAG_namespace)
		return "(anonymous namespace)";
	return inner && is_lambda_body(inner) ? LAMBDA_TYPE : UNNAMED_TYPE;
}

void spell_name(GString *text, struct scope_index *scopes, Dwarf_Die entry)
{
	Dwarf_Die chain[MAX_QUALIFIERS];
	size_t count = 0;
	do
		chain[count++] = entry = entry_declaration(entry);
	while (count < MAX_QUALIFIERS && scope_index_ascend(scopes, &entry));
	while (count-- && text->len < MAX_SPELLED_LENGTH) {
		const char *name = own_name(&chain[count], count ? &chain[count - 1] : NULL);
		g_string_append_printf(text, "%.*s%s", MAX_SPELLED_LENGTH, name, count ? "::" : "");
	}
}

static const char *base_type_name(Dwarf_Die *type)
{
	static const char *const spellings[][2] = {
		{ "short int", "short" },
		{ "long int", "long" },
		{ "long long int", "long long" },
		{ "short unsigned int", "unsigned short" },
		{ "long unsigned int", "unsigned long" },
		{ "long long unsigned int", "unsigned long long" },
		{ "__int128 unsigned", "unsigned __int128" },
	};
	const char *name = dwarf_diename(type) ?: "?";
	for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++)
		if (g_str_equal(name, spellings[i][0]))
			return spellings[i][1];
	return name;
}

/* What an entry adds behind the type that it refers to; NULL if it is a type by itself. */
static const char *modifier_of(int tag)
{
	switch (tag) {
	case DW_TAG_pointer_type:
		return "*";
	case DW_TAG_reference_type:
		return "&";
	case DW_TAG_rvalue_reference_type:
		return "&&";
	case DW_TAG_const_type:
		return " const";
	case DW_TAG_volatile_type:
		return " volatile";
	case DW_TAG_array_type:
		return " []";
	case DW_TAG_subroutine_type:
		return " (...)";
	case DW_TAG_ptr_to_member_type:
		return " ::*";
	case DW_TAG_typedef:
	case DW_TAG_restrict_type:
		return "";
	default:
		return NULL;
	}
}

struct type_chain {
	/* Outermost first. */
	const char *modifiers[MAX_TYPE_STEPS];
	size_t count;
	bool is_void;
	Dwarf_Die type;
};

static struct type_chain follow_type(Dwarf_Die entry)
{
	struct type_chain chain = { .type = entry };
	for (int i = 0; i < MAX_TYPE_STEPS; i++) {
		chain.is_void = !entry_follow(&chain.type, DW_AT_type);
		const char *modifier = chain.is_void ? NULL : modifier_of(dwarf_tag(&chain.type));
		if (!modifier)
			break;
		/* A parameter's own const is no part of the function's type. */
		if (chain.count ? *modifier : *modifier && *modifier != ' ')
			chain.modifiers[chain.count++] = modifier;
	}
	return chain;
}

static void spell_type(GString *text, struct scope_index *scopes, struct type_chain *chain)
{
	if (chain->is_void)
		g_string_append(text, "void");
	else if (dwarf_tag(&chain->type) == DW_TAG_base_type)
		g_string_append_printf(text, "%.*s", MAX_NAME_LENGTH, base_type_name(&chain->type));
	else
		spell_name(text, scopes, chain->type);
	while (chain->count)
		g_string_append(text, chain->modifiers[--chain->count]);
}

struct parameter_list {
	GString *text;
	struct scope_index *scopes;
	const char *separator;
	bool is_const;
	unsigned children;
};

static bool visit_parameter(void *data, Dwarf_Die *entry, uint32_t *context)
{
	struct parameter_list *list = data;
	int tag = dwarf_tag(entry);
	if (++list->children > MAX_CHILDREN || list->text->len > MAX_SPELLED_LENGTH ||
	    (tag != DW_TAG_formal_parameter && tag != DW_TAG_unspecified_parameters))
		return tag == DW_TAG_GNU_formal_parameter_pack;
	struct type_chain chain = follow_type(*entry);
	if (entry_flag(entry, DW_AT_artificial)) {
		list->is_const |= chain.count == 2 && g_str_equal(chain.modifiers[1], " const");
		return false;
	}
	g_string_append(list->text, list->separator);
	list->separator = ", ";
	if (tag == DW_TAG_formal_parameter)
		spell_type(list->text, list->scopes, &chain);
	else
		g_string_append(list->text, "...");
	return false;
}

void spell_parameters(GString *text, struct scope_index *scopes, Dwarf_Die function)
{
	if (!scope_index_has_parameters(scopes, &function))
		return;
	struct parameter_list list = { g_string_append_c(text, '('), scopes, .separator = "" };
	entries_walk(&function, visit_parameter, &list, 0);
	g_string_append(text, list.is_const ? ") const" : ")");
}
