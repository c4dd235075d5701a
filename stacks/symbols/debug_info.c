/* Finds the unit that holds an address, and turns its entries into names and lines. */
#include "stacks/symbols/debug_info.h"

#include "base/range_index.h"
#include "stacks/symbols/dwarf_functions.h"
#include "stacks/symbols/lost_functions.h"
#include "stacks/symbols/split_unit.h"
#include "stacks/target/image/dwarf_sections.h"

/* Walking this much takes about a second. */
#define MAX_SIZE_SEARCHED_FOR_DEFINITIONS (64 << 20)

/* Without the locations of variables and the macros, which are often half of it all. */
static const char *const needed_sections[] = { "info",	      "addr",	  "abbrev", "aranges",
					       "line",	      "line_str", "ranges", "rnglists",
					       "str_offsets", "str",	  NULL };
enum { INFO_SECTION = 0, ADDR_SECTION = 1, RANGES_SECTION = 6 };

struct unit {
	/* First, so that it finds the rest. */
	struct dwarf_unit entries;
	Dwarf_Off offset;
	bool is_read;
	/* NULL until a clone needs them. */
	GArray *lost_functions;
};

struct debug_info {
	struct dwarf_sections *sections, *alternate;
	struct split_units *split_units;
	Dwarf *dwarf;
	/* An index into the list, by the offset of the unit's entry. */
	GHashTable *units;
	/* Each range's value is an index into the list. */
	GPtrArray *unit_list;
	struct range_index listed_ranges, unlisted_ranges;
	bool knows_unlisted;
	struct source_paths paths;
	struct dwarf_functions *functions;
	struct definitions *definitions;
	bool has_searched_all, has_all_definitions;
};

static void free_unit(void *data)
{
	struct unit *unit = data;
	inline_tree_free(unit->entries.tree);
	g_clear_pointer(&unit->lost_functions, g_array_unref);
	g_free(unit);
}

static void add_unit_range(struct debug_info *info, struct range_index *index, Dwarf_Off offset,
			   uint64_t start, uint64_t end)
{
	if (is_discarded(start))
		return;
	void *known;
	if (!g_hash_table_lookup_extended(info->units, &offset, NULL, &known)) {
		struct unit *unit = g_new0(struct unit, 1);
		unit->offset = offset;
		known = GUINT_TO_POINTER(info->unit_list->len);
		g_hash_table_insert(info->units, &unit->offset, known);
		g_ptr_array_add(info->unit_list, unit);
	}
	range_index_add(index, start, end, GPOINTER_TO_UINT(known));
}

static void index_listed_units(struct debug_info *info)
{
	Dwarf_Aranges *ranges;
	size_t count;
	if (dwarf_getaranges(info->dwarf, &ranges, &count) != 0)
		count = 0;
	for (size_t i = 0; i < count; i++) {
		Dwarf_Addr start;
		Dwarf_Word size;
		Dwarf_Off offset;
		if (dwarf_getarangeinfo(dwarf_onearange(ranges, i), &start, &size, &offset) == 0)
			add_unit_range(info, &info->listed_ranges, offset, start, start + size);
	}
	range_index_sort(&info->listed_ranges);
}

/* clang and Go write no .debug_aranges, and their units may be linked with others that do. */
static void index_unlisted_units(struct debug_info *info)
{
	size_t header_size;
	Dwarf_Off next;
	for (Dwarf_Off at = 0;
	     dwarf_nextcu(info->dwarf, at, &next, &header_size, NULL, NULL, NULL) == 0 && next > at;
	     at = next) {
		Dwarf_Off offset = at + header_size;
		Dwarf_Die entry;
		if (g_hash_table_contains(info->units, &offset) ||
		    !dwarf_offdie(info->dwarf, offset, &entry))
			continue;
		Dwarf_Addr base, start, end;
		for (ptrdiff_t i = 0; (i = dwarf_ranges(&entry, i, &base, &start, &end)) > 0;)
			add_unit_range(info, &info->unlisted_ranges, offset, start, end);
	}
	range_index_sort(&info->unlisted_ranges);
	info->knows_unlisted = true;
}

struct debug_info *debug_info_open(struct elf_file *file, struct elf_file *alternate,
				   const struct debug_search *search, struct symbol_names *symbols,
				   struct name_pool *pool)
{
	g_autoptr(dwarf_sections) sections = dwarf_sections_open(file, needed_sections, NULL);
	if (!sections || !dwarf_sections_handle(sections))
		return NULL;
	struct debug_info *info = g_new0(struct debug_info, 1);
	info->split_units = split_units_new(search, dwarf_sections_data(sections, ADDR_SECTION),
					    dwarf_sections_data(sections, RANGES_SECTION));
	info->dwarf = dwarf_sections_handle(sections);
	info->sections = g_steal_pointer(&sections);
	info->units = g_hash_table_new(g_int64_hash, g_int64_equal);
	info->unit_list = g_ptr_array_new_with_free_func(free_unit);
	source_paths_init(&info->paths, pool);
	info->functions = dwarf_functions_new(&info->paths, symbols);
	info->definitions = definitions_new();

	/* libdw takes a file of strings alone for no DWARF, so give that a line table's name. */
	const struct given_section filler = { "line", "\0\0\0", 4 };
	if (alternate)
		info->alternate = dwarf_sections_open(
			alternate,
			(const char *const[]){ "str", "info", "abbrev", "line", "line_str", NULL },
			&filler);
	if (info->alternate)
		dwarf_setalt(info->dwarf, dwarf_sections_handle(info->alternate));
	index_listed_units(info);
	return info;
}

void debug_info_free(struct debug_info *info)
{
	if (!info)
		return;
	definitions_free(info->definitions);
	dwarf_functions_free(info->functions);
	source_paths_clear(&info->paths);
	g_hash_table_unref(info->units);
	g_ptr_array_unref(info->unit_list);
	range_index_clear(&info->listed_ranges);
	range_index_clear(&info->unlisted_ranges);
	split_units_free(info->split_units);
	dwarf_sections_free(info->sections);
	dwarf_sections_free(info->alternate);
	g_free(info);
}

static void read_unit(struct debug_info *info, Dwarf_Off offset, struct dwarf_unit *unit)
{
	if (!dwarf_offdie(info->dwarf, offset, &unit->skeleton))
		return;
	Dwarf_Addr base = 0;
	if (split_units_find(info->split_units, &unit->skeleton, &unit->whole))
		dwarf_lowpc(&unit->skeleton, &base);
	else
		unit->whole = unit->skeleton;
	unit->tree = inline_tree_new(&unit->whole, base);
}

static struct dwarf_unit *find_unit(struct debug_info *info, struct file_address address)
{
	const struct range *range = range_index_find(&info->listed_ranges, address.value);
	if (!range && !info->knows_unlisted)
		index_unlisted_units(info);
	if (!range)
		range = range_index_find(&info->unlisted_ranges, address.value);
	if (!range)
		return NULL;
	struct unit *unit = info->unit_list->pdata[range->value];
	if (!unit->is_read)
		read_unit(info, unit->offset, &unit->entries);
	unit->is_read = true;
	return unit->entries.tree ? &unit->entries : NULL;
}

struct position {
	const char *file;
	uint32_t line;
};

static struct position position_at(struct debug_info *info, struct dwarf_unit *unit,
				   struct file_address address)
{
	Dwarf_Line *row = dwarf_getsrc_die(&unit->skeleton, address.value);
	int line;
	if (!row || dwarf_lineno(row, &line) != 0)
		return (struct position){ 0 };
	const char *path = dwarf_linesrc(row, NULL, NULL);
	return (struct position){ source_paths_keep(&info->paths, &unit->skeleton, path),
				  (uint32_t)line };
}

static struct position position_of_call(struct debug_info *info, struct dwarf_unit *unit,
					Dwarf_Die *call)
{
	Dwarf_Attribute attribute;
	Dwarf_Word line;
	if (dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line) != 0)
		return (struct position){ 0 };
	const char *path =
		source_path_in(&unit->skeleton, dwarf_attr(call, DW_AT_call_file, &attribute));
	return (struct position){ source_paths_keep(&info->paths, &unit->skeleton, path),
				  path ? (uint32_t)line : 0 };
}

static void add_line(struct frame_name *name, struct source_line line, struct position position)
{
	line.file = position.file;
	line.line = position.line;
	name->lines[name->count++] = line;
}

bool debug_info_find(struct debug_info *info, struct file_address address,
		     struct symbol_function *symbol, struct frame_name *name)
{
	struct dwarf_unit *unit = find_unit(info, address);
	if (!unit)
		return false;
	/* One more than a name holds, to show that there are too many. */
	Dwarf_Die entries[MAX_INLINE_DEPTH + 1];
	size_t depth = inline_tree_find(unit->tree, address, entries, G_N_ELEMENTS(entries));

	struct source_line declared = { 0 };
	if (depth)
		declared = dwarf_functions_describe(info->functions, unit, entries[depth - 1]);
	struct source_line outermost = declared;
	if (depth && symbol)
		outermost = dwarf_functions_describe_symbol(info->functions, unit,
							    entries[depth - 1], symbol);

	struct position position = position_at(info, unit, address);
	name->count = 0;
	for (size_t i = 0; i + 1 < depth; i++) {
		if (depth > MAX_INLINE_DEPTH && i + 2 == MAX_INLINE_DEPTH) {
			name->lines[name->count++] =
				(struct source_line){ .function = INLINED_CALLS_LEFT_OUT };
			position = (struct position){ 0 };
			break;
		}
		struct source_line line =
			dwarf_functions_describe(info->functions, unit, entries[i]);
		/* gcc inlines parts of a function into itself. Its symbol may be an alias. */
		if (line.function == declared.function && line.signature == declared.signature &&
		    line.start_line == declared.start_line && line.function != outermost.function)
			line = outermost;
		if (line.function)
			add_line(name, line, position);
		position = position_of_call(info, unit, &entries[i]);
	}
	add_line(name, outermost, position);
	return depth || position.file;
}

/* A skeleton is not followed: that would open the split file of every unit. */
static void search_all_units(struct debug_info *info)
{
	info->has_searched_all = true;
	const Elf_Data *all = dwarf_sections_data(info->sections, INFO_SECTION);
	if (!all || all->d_size > MAX_SIZE_SEARCHED_FOR_DEFINITIONS)
		return;
	info->has_all_definitions = true;
	Dwarf_Die unit;
	uint8_t type;
	for (Dwarf_CU *cu = NULL;
	     dwarf_get_units(info->dwarf, cu, &cu, NULL, &type, &unit, NULL) == 0;) {
		if (type == DW_UT_compile)
			definitions_add_unit(info->definitions, &unit);
		info->has_all_definitions &= type != DW_UT_skeleton;
	}
}

void debug_info_add_evidence(struct debug_info *info, struct file_address address,
			     struct folding_evidence *evidence)
{
	struct dwarf_unit *unit = find_unit(info, address);
	Dwarf_Die function;
	if (!unit || !inline_tree_find(unit->tree, address, &function, 1) ||
	    !dwarf_hasattr_integrate(&function, DW_AT_decl_file))
		return;
	definitions_add_unit(info->definitions, &unit->whole);
	if (evidence->linker_can_fold && !info->has_searched_all)
		search_all_units(info);
	evidence->definitions = info->definitions;
	evidence->is_whole = info->has_all_definitions;
}

uint32_t debug_info_count_lost(struct debug_info *info, struct file_address address)
{
	struct dwarf_unit *entries = find_unit(info, address);
	Dwarf_Die function;
	if (!entries || !inline_tree_find(entries->tree, address, &function, 1) ||
	    !dwarf_hasattr_integrate(&function, DW_AT_decl_file))
		return 0;
	struct unit *unit = (struct unit *)entries;
	if (!unit->lost_functions)
		unit->lost_functions = lost_functions_list(&entries->whole);
	return lost_functions_count_like(unit->lost_functions, function);
}

bool debug_info_is_unchanged(const struct debug_info *info)
{
	return !info || (dwarf_sections_are_unchanged(info->sections) &&
			 split_units_are_unchanged(info->split_units) &&
			 (!info->alternate || dwarf_sections_are_unchanged(info->alternate)));
}
