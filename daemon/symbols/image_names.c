/* The order of the sources of names: Go's table, symbols with DWARF, stubs, unwind entries. */
#include "daemon/symbols/image_names.h"

#include <inttypes.h>

#include "collectors/image/go_table.h"
#include "collectors/image/unwind_entries.h"
#include "daemon/symbols/debug_info.h"
#include "daemon/symbols/stubs.h"
#include "daemon/symbols/symbol_table.h"

struct image_names {
	struct debug_search search;
	struct name_pool *pool;
	bool leave_out_inlined, lacks_debug_file;
	/* NULL where only a debug file is at hand. */
	struct elf_file *file;
	struct go_table *go_table;
	struct symbol_table *symbols, *exports;
	bool knows_exports;
	/* The pool's readable name for a symbol, by the table's own. */
	GHashTable *readable_names;

	/* Held until the first address needs them. */
	struct elf_file *dwarf_file, *alternate;
	struct debug_info *debug_info;
	bool knows_unwind_entries;
	struct range_index unwind_entries;
};

static bool is_vdso(const struct image_names *names)
{
	return g_str_equal(names->search.path, "[vdso]");
}

static bool has_symbols(const struct elf_file *file)
{
	return elf_file_section_of_type(file, SHT_SYMTAB) != NULL;
}

static bool has_dwarf(const struct elf_file *file)
{
	return elf_file_debug_section(file, "info") != NULL;
}

static struct elf_file *find_file(const struct image_names *names, struct elf_file *at_hand,
				  debug_file_filter *is_useful)
{
	if (names->file && is_useful(names->file))
		return elf_file_ref(names->file);
	if (at_hand && is_useful(at_hand))
		return elf_file_ref(at_hand);
	return debug_file_find(&names->search, is_useful);
}

struct image_names *image_names_open(const struct debug_search *search,
				     const struct downloaded_files *downloaded,
				     bool leave_out_inlined, struct name_pool *pool)
{
	struct image_names *names = g_new0(struct image_names, 1);
	names->search = *search;
	names->pool = pool;
	names->leave_out_inlined = leave_out_inlined;
	names->readable_names = g_hash_table_new(NULL, NULL);
	if (search->file) {
		names->file = elf_file_ref(search->file);
		names->go_table = go_table_open(names->file);
	}

	struct elf_file *at_hand = downloaded ? downloaded->debug_file : NULL;
	if (!leave_out_inlined)
		names->dwarf_file = find_file(names, at_hand, has_dwarf);
	if (downloaded && downloaded->alternate)
		names->alternate = elf_file_ref(downloaded->alternate);

	g_autoptr(elf_file) symbol_file =
		find_file(names, at_hand ?: names->dwarf_file, has_symbols);
	if (symbol_file)
		names->symbols = symbol_table_open(symbol_file, SHT_SYMTAB);
	names->lacks_debug_file =
		!names->go_table && (leave_out_inlined ? !names->symbols : !names->dwarf_file);
	return names;
}

void image_names_free(struct image_names *names)
{
	if (!names)
		return;
	range_index_clear(&names->unwind_entries);
	debug_info_free(names->debug_info);
	elf_file_unref(names->alternate);
	elf_file_unref(names->dwarf_file);
	g_hash_table_unref(names->readable_names);
	symbol_table_free(names->symbols);
	symbol_table_free(names->exports);
	go_table_free(names->go_table);
	elf_file_unref(names->file);
	g_free(names);
}

bool image_names_lack_debug_file(const struct image_names *names)
{
	return names->lacks_debug_file;
}

const char *image_names_problem(const struct image_names *names)
{
	return names->file ? go_table_problem(names->go_table, names->file) : NULL;
}

enum name_detail image_names_detail(const struct debug_search *search)
{
	g_autoptr(image_names) names = image_names_open(search, NULL, false, NULL);
	if (!names->lacks_debug_file)
		return NAMES_LINES;
	return names->symbols ? NAMES_FUNCTIONS : NAMES_EXPORTS;
}

static bool find_in_go_table(struct image_names *names, struct file_address address,
			     struct frame_name *name)
{
	struct go_function function;
	struct go_line lines[MAX_INLINE_DEPTH];
	if (!names->go_table || !go_table_find(names->go_table, address, &function))
		return false;
	size_t count = go_table_lines(names->go_table, &function, address, lines, MAX_INLINE_DEPTH);
	name->source = PROFD__V1__NAME_SOURCE__NAME_SOURCE_DEBUG_INFO;
	name->count = 0;
	for (size_t i = names->leave_out_inlined ? count - 1 : 0; i < count; i++)
		name->lines[name->count++] = (struct stream_line){
			name_pool_keep(names->pool, lines[i].function ?: INLINED_CALLS_LEFT_OUT),
			name_pool_keep(names->pool, lines[i].file), .line = lines[i].line,
			.start_line = lines[i].start_line
		};
	return true;
}

static const char *find_symbol(struct image_names *names, struct file_address address)
{
	const char *symbol = symbol_table_find(names->symbols, address);
	if (!symbol && names->file && !names->knows_exports) {
		names->exports = symbol_table_open(names->file, SHT_DYNSYM);
		names->knows_exports = true;
	}
	if (!symbol)
		symbol = symbol_table_find(names->exports, address);
	if (!symbol)
		return NULL;
	const char *readable = g_hash_table_lookup(names->readable_names, symbol);
	if (!readable) {
		/* The C library exports the vdso's plain names too, so these keep their prefix. */
		g_autofree char *prefixed = is_vdso(names) && symbol[0] != '_'
						    ? g_strconcat("__vdso_", symbol, NULL)
						    : NULL;
		readable = name_pool_keep_demangled(names->pool, prefixed ?: symbol);
		g_hash_table_insert(names->readable_names, (void *)symbol, (void *)readable);
	}
	return readable;
}

static bool find_in_plt(struct image_names *names, struct file_address address,
			struct frame_name *name)
{
	struct plt_target target;
	if (!names->file || !stub_find_plt_target(names->file, address, &target))
		return false;
	g_autofree char *symbol = target.symbol;
	const char *function = symbol ? demangle(names->pool->demangler, symbol)
				      : find_symbol(names, target.resolver);
	if (!function)
		return false;
	g_autofree char *text = g_strconcat(function, "@plt", NULL);
	frame_name_set(name, PROFD__V1__NAME_SOURCE__NAME_SOURCE_SYMBOL_TABLE,
		       name_pool_keep(names->pool, text));
	return true;
}

static void open_debug_info(struct image_names *names)
{
	g_autoptr(elf_file) file = g_steal_pointer(&names->dwarf_file);
	g_autoptr(elf_file) alternate = g_steal_pointer(&names->alternate);
	g_autofree char *link = NULL;
	struct build_id id;
	if (!alternate && debug_file_read_alternate_link(file, &link, &id))
		alternate = debug_file_find_alternate(&names->search, file, link, &id);
	names->debug_info = debug_info_open(file, alternate, &names->search, names->pool);
}

/* For code that no symbol's size covers. */
static void name_by_unwind_entry(struct image_names *names, struct file_address address,
				 struct frame_name *name)
{
	if (!names->knows_unwind_entries && names->file)
		unwind_entries_read(names->file, &names->unwind_entries);
	names->knows_unwind_entries = true;
	const struct range *entry = range_index_find(&names->unwind_entries, address.value);
	if (!entry) {
		name_whole_file(names->pool, names->search.path, name);
		return;
	}

	struct file_address start = { entry->start }, entry_point;
	const char *function = find_symbol(names, start);
	if (!function && is_vdso(names) && stub_find_entry_point(names->file, start, &entry_point))
		function = find_symbol(names, entry_point);
	if (function) {
		frame_name_set(name, PROFD__V1__NAME_SOURCE__NAME_SOURCE_SYMBOL_TABLE, function);
		return;
	}
	g_autofree char *file_name = g_path_get_basename(names->search.path);
	g_autofree char *text = g_strdup_printf("%s+0x%" PRIx64, file_name, start.value);
	frame_name_set(name, PROFD__V1__NAME_SOURCE__NAME_SOURCE_UNWIND_ENTRY,
		       name_pool_keep(names->pool, text));
}

void image_names_find(struct image_names *names, struct file_address address,
		      struct frame_name *name)
{
	if (find_in_go_table(names, address, name))
		return;
	const char *function = find_symbol(names, address);
	if (!function && find_in_plt(names, address, name))
		return;

	if (names->dwarf_file)
		open_debug_info(names);
	if (names->debug_info && debug_info_find(names->debug_info, address, function, name)) {
		name->source = PROFD__V1__NAME_SOURCE__NAME_SOURCE_DEBUG_INFO;
		struct stream_line *outermost = &name->lines[name->count - 1];
		if (!outermost->function) {
			struct frame_name fallback;
			name_by_unwind_entry(names, address, &fallback);
			outermost->function = fallback.lines[0].function;
			name->source = fallback.source;
		}
	} else if (function) {
		frame_name_set(name, PROFD__V1__NAME_SOURCE__NAME_SOURCE_SYMBOL_TABLE, function);
	} else {
		name_by_unwind_entry(names, address, name);
	}
}

bool image_names_are_unchanged(const struct image_names *names)
{
	return (!names->file || elf_file_is_unchanged(names->file)) &&
	       symbol_table_is_unchanged(names->symbols) &&
	       debug_info_is_unchanged(names->debug_info);
}

void name_whole_file(struct name_pool *pool, const char *path, struct frame_name *name)
{
	g_autofree char *file_name = g_path_get_basename(path);
	g_autofree char *text = g_strdup_printf(file_name[0] == '[' ? "%s" : "[%s]", file_name);
	frame_name_set(name, PROFD__V1__NAME_SOURCE__NAME_SOURCE_NONE, name_pool_keep(pool, text));
}
