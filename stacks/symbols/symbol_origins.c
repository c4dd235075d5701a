/* Chains the symbols that share a stem, and picks the function that a clone was made from. */
#include "stacks/symbols/symbol_origins.h"

#include <string.h>

#include "stacks/symbols/demangler.h"
#include "stacks/symbols/ocaml_names.h"
#include "stacks/symbols/symbol_suffix.h"

#define MAX_NAMESAKES 16384
#define ADA_MAIN_PREFIX "_ada_"

struct symbol_origins {
	const struct symbol_table *table;
	/* Each is NULL until it is needed. The first symbol of each stem, from 1, and the next. */
	GHashTable *first_of_stem;
	uint32_t *next;
	GHashTable *ada_units;
	bool knows_gnat, has_gnat;
};

struct symbol_origins *symbol_origins_new(const struct symbol_table *table)
{
	struct symbol_origins *origins = g_new0(struct symbol_origins, 1);
	origins->table = table;
	return origins;
}

void symbol_origins_free(struct symbol_origins *origins)
{
	g_clear_pointer(&origins->first_of_stem, g_hash_table_unref);
	g_clear_pointer(&origins->ada_units, g_hash_table_unref);
	g_free(origins->next);
	g_free(origins);
}

/* A static's name follows an L. A wrong yes matters little, since the symbol must be local too. */
bool has_internal_linkage(const char *symbol)
{
	if (strncmp(symbol, "_Z", 2) != 0 || is_rust_symbol(symbol))
		return false;
	for (const char *at = symbol; (at = strchr(at + 1, 'L'));)
		if (g_ascii_isdigit(at[1]))
			return true;
	return strstr(symbol, "_GLOBAL__N") != NULL;
}

static size_t stem_length(const char *symbol)
{
	size_t length = symbol_stem_length(symbol);
	return is_ocaml_symbol(symbol) ? ocaml_length_without_stamp(symbol, length) : length;
}

static guint hash_stem(const void *data)
{
	const char *symbol = data;
	guint hash = 0;
	for (size_t i = stem_length(symbol); i-- > 0;)
		hash = hash * 31 + (uint8_t)symbol[i];
	return hash;
}

static gboolean have_one_stem(const void *left, const void *right)
{
	size_t length = stem_length(left);
	return length == stem_length(right) && memcmp(left, right, length) == 0;
}

/* Most mangled names are unique by themselves. */
static bool may_repeat(struct symbol symbol)
{
	return !is_mangled(symbol.name) || (symbol.is_local && has_internal_linkage(symbol.name));
}

static void chain_stems(struct symbol_origins *origins)
{
	origins->first_of_stem = g_hash_table_new(hash_stem, have_one_stem);
	origins->next = g_new0(uint32_t, symbol_table_count(origins->table) + 1);
	for (uint32_t number = symbol_table_count(origins->table); number > 0; number--) {
		struct symbol symbol = symbol_table_at(origins->table, number - 1);
		if (!may_repeat(symbol))
			continue;
		origins->next[number] =
			GPOINTER_TO_UINT(g_hash_table_lookup(origins->first_of_stem, symbol.name));
		g_hash_table_insert(origins->first_of_stem, (void *)symbol.name,
				    GUINT_TO_POINTER(number));
	}
}

/* Unlike f.cold, these can be all that is left of a static function. */
static bool may_stand_alone(struct symbol clone)
{
	const char *suffix = clone.name + symbol_stem_length(clone.name);
	return clone.file && !g_str_has_prefix(suffix, ".cold") &&
	       !g_str_has_prefix(suffix, ".localalias");
}

static uint32_t last_file(const GArray *symbols)
{
	return symbols->len ? g_array_index(symbols, struct symbol, symbols->len - 1).file : 0;
}

/* Of struct symbol: one for each function. A file's symbols follow each other. */
static GArray *list_namesakes(struct symbol_origins *origins, const char *name)
{
	if (!origins->first_of_stem)
		chain_stems(origins);
	GArray *list = g_array_new(FALSE, FALSE, sizeof(struct symbol));
	g_autoptr(GArray) lone_clones = g_array_new(FALSE, FALSE, sizeof(struct symbol));
	bool has_global = false;
	uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(origins->first_of_stem, name));
	for (int i = 0; number && i < MAX_NAMESAKES; i++, number = origins->next[number]) {
		struct symbol symbol = symbol_table_at(origins->table, number - 1);
		if (!symbol_is_clone(symbol.name)) {
			g_array_append_val(list, symbol);
			has_global |= !symbol.file;
			if (symbol.file && symbol.file == last_file(lone_clones))
				g_array_set_size(lone_clones, lone_clones->len - 1);
		} else if (may_stand_alone(symbol) && symbol.file != last_file(list) &&
			   symbol.file != last_file(lone_clones)) {
			g_array_append_val(lone_clones, symbol);
		}
	}
	/* The clones of a global function all lie in one file. */
	if (!has_global || lone_clones->len > 1)
		g_array_append_vals(list, lone_clones->data, lone_clones->len);
	return list;
}

/* Lower is likelier: a static in the clone's file, at best one whose whole name the clone's begins
 * with; then a global function. Of equals, the nearest in the table is of the same object file. */
static uint64_t distance_from_clone(struct symbol function, struct symbol clone)
{
	uint64_t rank = function.file == clone.file && function.is_local
				? !g_str_has_prefix(clone.name, function.name)
				: 2;
	if (function.file && function.file != clone.file)
		return UINT64_MAX;
	return rank << 32 | (MAX(function.index, clone.index) - MIN(function.index, clone.index));
}

static struct symbol find_original(const GArray *namesakes, struct symbol clone)
{
	struct symbol original = clone;
	uint64_t least = UINT64_MAX;
	for (guint i = 0; i < namesakes->len; i++) {
		struct symbol function = g_array_index(namesakes, struct symbol, i);
		uint64_t distance = distance_from_clone(function, clone);
		if (distance < least)
			original = function;
		least = MIN(least, distance);
	}
	return original;
}

struct symbol_origin symbol_origins_find(struct symbol_origins *origins, struct symbol symbol)
{
	bool is_ocaml = is_ocaml_symbol(symbol.name);
	/* ThinLTO makes a static global, and gives it a suffix. */
	bool is_renamed = symbol.name[symbol_stem_length(symbol.name)] == '.';
	if (!may_repeat(symbol) || !(symbol.is_local || is_ocaml || is_renamed))
		return (struct symbol_origin){ 0 };
	g_autoptr(GArray) namesakes = list_namesakes(origins, symbol.name);
	if (symbol_is_clone(symbol.name))
		symbol = find_original(namesakes, symbol);

	const char *file = symbol_table_file(origins->table, symbol.file);
	uint32_t count = 0, serial = 0;
	for (guint i = 0; i < namesakes->len; i++) {
		struct symbol other = g_array_index(namesakes, struct symbol, i);
		count += g_str_equal(file, symbol_table_file(origins->table, other.file));
		if (other.index == symbol.index && other.name == symbol.name)
			serial = count;
	}
	bool is_plain_global = !symbol.is_local && !is_ocaml &&
			       symbol.name[symbol_stem_length(symbol.name)] != '.';
	return (struct symbol_origin){ *file ? file : NULL,
				       count > 1 && !is_plain_global ? serial : 0 };
}

/* GNAT keeps the unit shop.cart in shop-cart.adb. */
static void list_ada_units(struct symbol_origins *origins)
{
	origins->ada_units = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	for (uint32_t number = 1; number <= symbol_table_file_count(origins->table); number++) {
		const char *path = symbol_table_file(origins->table, number);
		g_autofree char *file = g_strndup(path, strnlen(path, MAX_NAME_LENGTH));
		const char *name = basename(file);
		if (g_str_has_suffix(name, ".adb") || g_str_has_suffix(name, ".ads"))
			g_hash_table_add(origins->ada_units, g_strndup(name, strcspn(name, "-.")));
	}
}

bool symbol_origins_is_ada(struct symbol_origins *origins, const char *name)
{
	static const char *const standard[] = { "ada", "gnat", "interfaces", "system", NULL };
	bool is_main = strncmp(name, ADA_MAIN_PREFIX, strlen(ADA_MAIN_PREFIX)) == 0;
	const char *end = g_ascii_islower(*name) ? g_strstr_len(name, MAX_NAME_LENGTH, "__") : NULL;
	if (!is_main && !end)
		return false;
	g_autofree char *unit = g_strndup(name, end ? end - name : 0);
	if (is_main || g_strv_contains(standard, unit)) {
		if (!origins->knows_gnat)
			origins->has_gnat = symbol_table_mentions(origins->table, "__gnat_");
		origins->knows_gnat = true;
		return origins->has_gnat;
	}
	if (!origins->ada_units)
		list_ada_units(origins);
	return g_hash_table_contains(origins->ada_units, unit);
}
