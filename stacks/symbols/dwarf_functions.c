/* Takes a function's name from its linkage name if it has one, and spells it out otherwise. */
#include "stacks/symbols/dwarf_functions.h"

#include "stacks/symbols/local_functions.h"
#include "stacks/symbols/ocaml_names.h"
#include "stacks/symbols/spelling.h"

struct dwarf_functions {
	struct name_pool *pool;
	struct source_paths *paths;
	struct symbol_names *symbols;
	struct local_functions *locals;
	/* Of struct description, by the address of the function's abstract entry. */
	GHashTable *descriptions;
};

struct description {
	struct source_line line;
	/* Whether the lack of a local file means that it has none. */
	bool knows_visibility;
};

struct dwarf_functions *dwarf_functions_new(struct source_paths *paths,
					    struct symbol_names *symbols)
{
	struct dwarf_functions *functions = g_new(struct dwarf_functions, 1);
	*functions = (struct dwarf_functions){ paths->pool, paths, symbols,
					       local_functions_new(paths->pool),
					       g_hash_table_new_full(NULL, NULL, NULL, g_free) };
	return functions;
}

void dwarf_functions_free(struct dwarf_functions *functions)
{
	g_hash_table_unref(functions->descriptions);
	local_functions_free(functions->locals);
	g_free(functions);
}

/* Link-time optimisation mixes languages in one unit, and dwz makes units that name none. */
static enum language language_of(struct dwarf_unit *unit, Dwarf_Die *declaration)
{
	Dwarf_Die own;
	bool is_named =
		dwarf_diecu(declaration, &own, NULL, NULL) && dwarf_hasattr(&own, DW_AT_language);
	return unit_language(is_named ? &own : &unit->whole);
}

static const char *declaring_file(struct dwarf_functions *functions, struct dwarf_unit *unit,
				  Dwarf_Die *entry)
{
	Dwarf_Attribute number;
	Dwarf_Die owner = unit->skeleton;
	if (!dwarf_attr_integrate(entry, DW_AT_decl_file, &number) ||
	    (number.cu != unit->whole.cu &&
	     !dwarf_cu_die(number.cu, &owner, NULL, NULL, NULL, NULL, NULL, NULL)))
		return NULL;
	return source_paths_keep_canonical(functions->paths, &owner,
					   source_path_in(&owner, &number));
}

/* Rust's older symbols have a hash in place of generic arguments and of a closure's number. It
 * changes with a crate's version, and differs between the crates that make one instance. */
static const char *rust_signature(struct dwarf_functions *functions, Dwarf_Die *entry,
				  struct source_line line)
{
	if (strstr(line.function, "{{")) {
		const char *path = local_functions_name(functions->locals, entry);
		bool is_whole = strstr(path, "::{") && strlen(path) < MAX_NAME_LENGTH;
		return is_whole ? path : line.signature;
	}
	const char *arguments = strchr(entry_text(entry, DW_AT_name) ?: "", '<');
	g_autofree char *text = g_strconcat(line.function, arguments, NULL);
	return arguments ? name_pool_keep_signature(functions->pool, text, 0) : line.signature;
}

/* A demangler spells lambdas and templates otherwise, and all copies must have one name. */
static void take_name_of_body(struct dwarf_functions *functions, struct dwarf_unit *unit,
			      Dwarf_Die *declaration, struct source_line *line)
{
	struct file_address address;
	if (!inline_tree_find_body(unit->tree, declaration, &address))
		return;
	const struct symbol_function *body = symbol_names_find(functions->symbols, address);
	const char *name = dwarf_diename(declaration) ?: "";
	g_autofree char *stem = g_strndup(name, strcspn(name, "<"));
	if (body && body->line.function != line->function && is_mangled(body->symbol.name) &&
	    (!body->has_aliases || g_str_has_suffix(body->line.function, stem))) {
		line->function = body->line.function;
		line->signature = body->line.signature;
	}
}

static struct source_line name_in_cpp(struct dwarf_functions *functions, struct dwarf_unit *unit,
				      Dwarf_Die *declaration, bool is_described)
{
	struct source_line line = { .function =
					    local_functions_name(functions->locals, declaration) };
	/* With -g1, gcc does not say where a lambda is. */
	bool is_lambda = !is_described && is_lambda_body(declaration);
	if (entry_flag(declaration, DW_AT_external))
		line.signature = line.function;
	else if (is_described || is_lambda)
		line.signature = local_functions_signature(functions->locals, declaration);
	if (is_lambda)
		line.local_file = name_pool_keep(functions->pool, dwarf_diename(&unit->whole));
	take_name_of_body(functions, unit, declaration, &line);
	return line;
}

static struct description read_function(struct dwarf_functions *functions, struct dwarf_unit *unit,
					Dwarf_Die *entry)
{
	Dwarf_Die declaration = entry_declaration(*entry);
	enum language language = language_of(unit, &declaration);
	Dwarf_Die located = local_functions_locate(functions->locals, *entry);
	bool is_c = language == LANGUAGE_C, is_cpp = language == LANGUAGE_CPP;
	/* With -gline-tables-only, clang gives a function nothing but its name. */
	bool is_described = dwarf_hasattr_integrate(&located, DW_AT_decl_file);
	const char *symbol = entry_linkage_name(entry), *name = entry_text(entry, DW_AT_name);

	struct source_line line = { 0 };
	if (symbol && (is_mangled(symbol) || !name)) {
		line = name_pool_keep_function(functions->pool, symbol, false);
		if (is_rust_symbol(symbol) && symbol[1] == 'Z')
			line.signature = rust_signature(functions, entry, line);
	} else if (name && (language == LANGUAGE_ADA || is_ocaml_symbol(name))) {
		line = name_pool_keep_function(functions->pool, symbol ?: name, true);
	} else if (name && is_cpp) {
		line = name_in_cpp(functions, unit, &declaration, is_described);
	} else if (name) {
		line.function = is_c ? name_pool_keep(functions->pool, name)
				     : local_functions_name(functions->locals, entry);
		line.signature = is_c && is_described ? line.function : NULL;
	}
	line.start_line = entry_number(&located, DW_AT_decl_line);
	if (is_described && (is_c || is_cpp) && !entry_flag(entry, DW_AT_external))
		line.local_file = declaring_file(functions, unit, &located);
	return (struct description){ line, is_described && language != LANGUAGE_OTHER };
}

static const struct description *describe(struct dwarf_functions *functions,
					  struct dwarf_unit *unit, Dwarf_Die entry)
{
	entry_follow(&entry, DW_AT_abstract_origin);
	struct description *known = g_hash_table_lookup(functions->descriptions, entry.addr);
	if (!known) {
		known = g_new(struct description, 1);
		*known = read_function(functions, unit, &entry);
		g_hash_table_insert(functions->descriptions, entry.addr, known);
	}
	return known;
}

struct source_line dwarf_functions_describe(struct dwarf_functions *functions,
					    struct dwarf_unit *unit, Dwarf_Die entry)
{
	return describe(functions, unit, entry)->line;
}

struct source_line dwarf_functions_describe_symbol(struct dwarf_functions *functions,
						   struct dwarf_unit *unit, Dwarf_Die entry,
						   struct symbol_function *symbol)
{
	const struct description *known = describe(functions, unit, entry);
	bool is_same = known->line.function == symbol->line.function;
	if (is_same && known->knows_visibility && known->line.signature)
		return known->line;
	/* The symbol table has not shown that this is Ada. */
	if (!is_same && known->line.function && !symbol->has_aliases &&
	    unit_language(&unit->whole) == LANGUAGE_ADA)
		return known->line;

	/* A global function's alias needs no search of the table for its namesakes. */
	bool is_global = known->knows_visibility && !known->line.local_file;
	struct source_line line =
		is_global ? symbol->line : symbol_names_locate(functions->symbols, symbol);
	if (is_same && is_rust_symbol(symbol->symbol.name) && known->line.signature)
		line.signature = known->line.signature;
	line.start_line = known->line.start_line;
	return line;
}
