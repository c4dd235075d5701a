/* Finds the unit that holds an address, and turns its entries into names and lines. */
#include "daemon/symbols/debug_info.h"

#include <dwarf.h>

#include "collectors/image/dwarf_sections.h"
#include "collectors/image/range_index.h"
#include "daemon/symbols/inline_tree.h"
#include "daemon/symbols/split_unit.h"

#define MAX_REFERENCES 8
#define MAX_QUALIFIERS 32

/* Without the locations of variables and the macros, which are often half of it all. */
static const char *const needed_sections[] = { "info",	      "addr",	  "abbrev", "aranges",
					       "line",	      "line_str", "ranges", "rnglists",
					       "str_offsets", "str",	  NULL };
#define ADDR_SECTION 1

struct unit {
	Dwarf_Off offset;
	bool is_read, is_c;
	Dwarf_Die entry;
	struct inline_tree *tree;
	struct dwarf_sections *split;
	/* The pool's copy of each source file's path, by libdw's. */
	GHashTable *paths;
};

struct debug_info {
	const struct debug_search *search;
	struct name_pool *pool;
	struct dwarf_sections *sections, *alternate;
	Dwarf *dwarf;
	/* An index into the list, by the offset of the unit's entry. */
	GHashTable *units;
	/* Each range's value is an index into the list. */
	GPtrArray *unit_list;
	struct range_index listed_ranges, unlisted_ranges;
	bool knows_unlisted;
	/* The pool's name for a function, by the address of its abstract entry. */
	GHashTable *function_names;
};

static void free_unit(void *data)
{
	struct unit *unit = data;
	inline_tree_free(unit->tree);
	dwarf_sections_free(unit->split);
	g_clear_pointer(&unit->paths, g_hash_table_unref);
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
				   const struct debug_search *search, struct name_pool *pool)
{
	g_autoptr(dwarf_sections) sections = dwarf_sections_open(file, needed_sections);
	if (!sections || !dwarf_sections_handle(sections))
		return NULL;
	struct debug_info *info = g_new0(struct debug_info, 1);
	info->search = search;
	info->pool = pool;
	info->dwarf = dwarf_sections_handle(sections);
	info->sections = g_steal_pointer(&sections);
	info->units = g_hash_table_new(g_int64_hash, g_int64_equal);
	info->unit_list = g_ptr_array_new_with_free_func(free_unit);
	info->function_names = g_hash_table_new(NULL, NULL);

	/* libdw takes a file of strings alone for no DWARF, so give that a line table's name. */
	const struct given_section filler = { "line", "\0\0\0", 4 };
	if (alternate)
		info->alternate = dwarf_sections_open_with(
			alternate, (const char *const[]){ "str", "info", "abbrev", "line", NULL },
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
	g_hash_table_unref(info->function_names);
	g_hash_table_unref(info->units);
	g_ptr_array_unref(info->unit_list);
	range_index_clear(&info->listed_ranges);
	range_index_clear(&info->unlisted_ranges);
	dwarf_sections_free(info->sections);
	dwarf_sections_free(info->alternate);
	g_free(info);
}

static void read_unit(struct debug_info *info, struct unit *unit)
{
	unit->is_read = true;
	if (!dwarf_offdie(info->dwarf, unit->offset, &unit->entry))
		return;
	Dwarf_Die whole;
	Dwarf_Addr base = 0;
	unit->split = split_unit_open(info->search, &unit->entry,
				      dwarf_sections_data(info->sections, ADDR_SECTION), &whole);
	if (unit->split)
		dwarf_lowpc(&unit->entry, &base);
	else
		whole = unit->entry;
	int language = dwarf_srclang(&whole);
	unit->is_c = language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
		     language == DW_LANG_C11;
	unit->tree = inline_tree_new(&whole, base);
	unit->paths = g_hash_table_new(NULL, NULL);
}

static struct unit *find_unit(struct debug_info *info, struct file_address address)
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
		read_unit(info, unit);
	return unit->tree ? unit : NULL;
}

static const char *text_of(Dwarf_Die *entry, unsigned attribute_name)
{
	Dwarf_Attribute attribute;
	return dwarf_formstring(dwarf_attr_integrate(entry, attribute_name, &attribute));
}

static bool follow(Dwarf_Die *entry, unsigned attribute_name)
{
	Dwarf_Attribute attribute;
	Dwarf_Die target;
	if (!dwarf_formref_die(dwarf_attr(entry, attribute_name, &attribute), &target))
		return false;
	*entry = target;
	return true;
}

/* Moves @scope to its child that is @entry or holds it. */
static bool descend_towards(Dwarf_Die *scope, const Dwarf_Die *entry)
{
	Dwarf_Die next;
	if (dwarf_child(scope, scope) != 0)
		return false;
	while (dwarf_siblingof(scope, &next) == 0 && (char *)next.addr <= (char *)entry->addr &&
	       (char *)next.addr > (char *)scope->addr)
		*scope = next;
	return true;
}

static const char *qualifier_of(Dwarf_Die *scope)
{
	int tag = dwarf_tag(scope);
	if (tag == DW_TAG_lexical_block)
		return NULL;
	return text_of(scope, DW_AT_name)
		       ?: (tag == DW_TAG_namespace ? "(anonymous namespace)" : "{unnamed type}");
}

/* gcc gives no linkage name to a function that is local to its file. */
static const char *qualified_name(struct debug_info *info, Dwarf_Die entry, const char *name)
{
	for (int i = 0; i < MAX_REFERENCES; i++)
		if (!follow(&entry, DW_AT_abstract_origin) && !follow(&entry, DW_AT_specification))
			break;
	g_autoptr(GString) text = g_string_new(NULL);
	Dwarf_Die scope;
	bool has_scope = dwarf_diecu(&entry, &scope, NULL, NULL);
	for (int i = 0; has_scope && i < MAX_QUALIFIERS && descend_towards(&scope, &entry) &&
			scope.addr != entry.addr;
	     i++) {
		const char *qualifier = qualifier_of(&scope);
		if (qualifier)
			g_string_append_printf(text, "%.*s::", MAX_NAME_LENGTH, qualifier);
	}
	return name_pool_keep(info->pool, g_string_append(text, name)->str);
}

static const char *function_name(struct debug_info *info, const struct unit *unit, Dwarf_Die entry)
{
	follow(&entry, DW_AT_abstract_origin);
	const char *kept = g_hash_table_lookup(info->function_names, entry.addr);
	if (kept)
		return kept;
	const char *symbol =
		text_of(&entry, DW_AT_linkage_name) ?: text_of(&entry, DW_AT_MIPS_linkage_name);
	const char *name = text_of(&entry, DW_AT_name);
	if (symbol && (is_mangled(symbol) || !name))
		kept = name_pool_keep_demangled(info->pool, symbol);
	else if (name)
		kept = unit->is_c ? name_pool_keep(info->pool, name)
				  : qualified_name(info, entry, name);
	g_hash_table_insert(info->function_names, entry.addr, (void *)kept);
	return kept;
}

static const char *source_path(struct debug_info *info, struct unit *unit, const char *path)
{
	const char *kept = path ? g_hash_table_lookup(unit->paths, path) : NULL;
	if (kept || !path)
		return kept;
	const char *folder = text_of(&unit->entry, DW_AT_comp_dir);
	bool needs_folder = folder && g_path_is_absolute(folder) && !g_path_is_absolute(path);
	g_autofree char *whole = needs_folder ? g_canonicalize_filename(path, folder) : NULL;
	kept = name_pool_keep(info->pool, whole ?: path);
	g_hash_table_insert(unit->paths, (void *)path, (void *)kept);
	return kept;
}

static struct stream_line line_at(struct debug_info *info, struct unit *unit,
				  struct file_address address)
{
	Dwarf_Line *row = dwarf_getsrc_die(&unit->entry, address.value);
	int line;
	if (!row || dwarf_lineno(row, &line) != 0)
		return (struct stream_line){ 0 };
	return (struct stream_line){ .file = source_path(info, unit,
							 dwarf_linesrc(row, NULL, NULL)),
				     .line = (uint32_t)line };
}

static struct stream_line line_of_call(struct debug_info *info, struct unit *unit, Dwarf_Die *call)
{
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word file, line;
	if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) != 0 ||
	    dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line) != 0 ||
	    dwarf_getsrcfiles(&unit->entry, &files, NULL) != 0)
		return (struct stream_line){ 0 };
	const char *path = dwarf_filesrc(files, file, NULL, NULL);
	return (struct stream_line){ .file = source_path(info, unit, path),
				     .line = (uint32_t)line };
}

static uint32_t start_line_of(Dwarf_Die *function)
{
	Dwarf_Attribute attribute;
	Dwarf_Word line;
	Dwarf_Attribute *found = dwarf_attr_integrate(function, DW_AT_decl_line, &attribute);
	return dwarf_formudata(found, &line) == 0 ? (uint32_t)line : 0;
}

bool debug_info_find(struct debug_info *info, struct file_address address, const char *function,
		     struct frame_name *name)
{
	struct unit *unit = find_unit(info, address);
	if (!unit)
		return false;
	/* One more than a name holds, to show that there are too many. */
	Dwarf_Die entries[MAX_INLINE_DEPTH + 1];
	size_t depth = inline_tree_find(unit->tree, address, entries, G_N_ELEMENTS(entries));

	struct stream_line line = line_at(info, unit, address);
	name->count = 0;
	for (size_t i = 0; i + 1 < depth; i++) {
		if (depth > MAX_INLINE_DEPTH && i + 2 == MAX_INLINE_DEPTH) {
			name->lines[name->count++] =
				(struct stream_line){ .function = INLINED_CALLS_LEFT_OUT };
			line = (struct stream_line){ 0 };
			break;
		}
		/* The name is missing where it lies in an alternate file that was not found. */
		line.function = function_name(info, unit, entries[i]);
		line.start_line = start_line_of(&entries[i]);
		if (line.function)
			name->lines[name->count++] = line;
		line = line_of_call(info, unit, &entries[i]);
	}
	line.function =
		function || !depth ? function : function_name(info, unit, entries[depth - 1]);
	line.start_line = depth ? start_line_of(&entries[depth - 1]) : 0;
	name->lines[name->count++] = line;
	return (depth || line.file) && (!unit->split || dwarf_sections_are_unchanged(unit->split));
}

bool debug_info_is_unchanged(const struct debug_info *info)
{
	return !info || (dwarf_sections_are_unchanged(info->sections) &&
			 (!info->alternate || dwarf_sections_are_unchanged(info->alternate)));
}
