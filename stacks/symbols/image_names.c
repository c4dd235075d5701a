/* The order of the sources of names: Go's table, symbols with DWARF, stubs, unwind entries. */
#include "stacks/symbols/image_names.h"

#include <inttypes.h>

#include "stacks/symbols/debug_info.h"
#include "stacks/symbols/stubs.h"
#include "stacks/symbols/symbol_names.h"
#include "stacks/symbols/variable_names.h"
#include "stacks/target/image/go_table.h"
#include "stacks/target/image/unwind_entries.h"
#include "stacks/target/memory.h"
#include "stacks/target/variable.h"
#include "stacks/unwind/root.h"

/* Up to 1.20, Go's table has this in place of an instance's type arguments. */
#define GO_ELIDED_ARGUMENTS "[...]"
#define LONGEST_NAMED_START_UP 256

struct image_names {
	struct debug_search search;
	struct name_pool *pool;
	bool leave_out_inlined, lacks_debug_file;
	/* NULL where only a debug file is at hand. */
	struct elf_file *file;
	struct go_table *go_table;
	struct symbol_names *symbols;
	bool linker_can_fold;

	/* Held until the first address needs them. */
	struct elf_file *dwarf_file, *alternate;
	struct debug_info *debug_info;
	bool knows_unwind_entries;
	struct range_index unwind_entries;
	bool knows_variables;
	struct symbol_table *variables;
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
	names->symbols = symbol_names_open(names->file, symbol_file, is_vdso(names), pool);
	struct elf_file *linked = symbol_file ?: names->file;
	names->linker_can_fold = linked && linker_can_fold(linked);
	names->lacks_debug_file =
		!names->go_table && (leave_out_inlined ? !symbol_file : !names->dwarf_file);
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
	symbol_names_free(names->symbols);
	symbol_table_free(names->variables);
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
	const char *problem = names->file ? go_table_problem(names->go_table, names->file) : NULL;
	return problem ?: symbol_names_problem(names->symbols);
}

enum name_detail image_names_detail(const struct debug_search *search)
{
	g_autoptr(image_names) names = image_names_open(search, NULL, false, NULL);
	if (!names->lacks_debug_file)
		return NAMES_LINES;
	return symbol_names_have_locals(names->symbols) ? NAMES_FUNCTIONS : NAMES_EXPORTS;
}

/* @function is NULL for an inlined call. */
static const char *go_signature(struct image_names *names, const char *name,
				const struct go_function *function)
{
	if (!strstr(name, GO_ELIDED_ARGUMENTS))
		return name_pool_keep_signature(names->pool, name, 0);
	if (!function)
		return NULL;
	const struct symbol_function *symbol = symbol_names_find(names->symbols, function->start);
	if (symbol)
		return symbol->line.signature;
	g_autofree char *text =
		g_strdup_printf("%s" SERIAL_MARK "%" PRIx64, name, function->start.value);
	return name_pool_keep_signature(names->pool, text, 0);
}

static bool find_in_go_table(struct image_names *names, struct file_address address,
			     struct frame_name *name)
{
	struct go_function function;
	struct source_line lines[MAX_INLINE_DEPTH];
	if (!names->go_table || !go_table_find(names->go_table, address, &function))
		return false;
	size_t count = go_table_lines(names->go_table, &function, address, lines, MAX_INLINE_DEPTH);
	name->source = NAME_FROM_DEBUG_INFO;
	name->count = 0;
	for (size_t i = names->leave_out_inlined ? count - 1 : 0; i < count; i++) {
		struct source_line line = lines[i];
		if (line.function)
			line.signature = go_signature(names, line.function,
						      i + 1 == count ? &function : NULL);
		line.function =
			name_pool_keep(names->pool, line.function ?: INLINED_CALLS_LEFT_OUT);
		line.file = name_pool_keep(names->pool, line.file);
		name->lines[name->count++] = line;
	}
	return true;
}

static bool find_in_plt(struct image_names *names, struct file_address address,
			struct frame_name *name)
{
	struct plt_target target;
	if (!names->file || !stub_find_plt_target(names->file, address, &target))
		return false;
	g_autofree char *symbol = target.symbol;
	const struct symbol_function *resolver =
		symbol ? NULL : symbol_names_find(names->symbols, target.resolver);
	if (!symbol && !resolver)
		return false;
	struct source_line line =
		symbol ? name_pool_keep_function(names->pool, symbol, false) : resolver->line;
	g_autofree char *function = g_strconcat(line.function, "@plt", NULL);
	g_autofree char *signature = g_strconcat(line.signature, "@plt", NULL);
	line.function = name_pool_keep(names->pool, function);
	line.signature = name_pool_keep_signature(names->pool, signature, 0);
	frame_name_set_line(name, NAME_FROM_SYMBOL_TABLE, line);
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
	names->debug_info =
		debug_info_open(file, alternate, &names->search, names->symbols, names->pool);
}

static void count_folded(struct image_names *names, struct symbol_function *symbol,
			 struct source_line *line)
{
	if (symbol->has_aliases && !symbol->knows_folding) {
		struct aliases aliases;
		struct folding_evidence evidence = { .linker_can_fold = names->linker_can_fold };
		symbol_names_list_aliases(names->symbols, symbol->start, &aliases);
		if (names->debug_info)
			debug_info_add_evidence(names->debug_info, symbol->start, &evidence);
		symbol->folding = folding_count(&aliases, &evidence, names->pool);
	}
	if (!symbol->knows_folding && !symbol->has_aliases && names->debug_info &&
	    (strstr(symbol->symbol.name, ".constprop") || strstr(symbol->symbol.name, ".isra")))
		symbol->folding.possible = debug_info_count_lost(names->debug_info, symbol->start);
	symbol->knows_folding = true;
	line->folded_count = symbol->folding.proven;
	line->maybe_folded_count = symbol->folding.possible;
}

static const uint8_t *start_up_bytes(void *data, uint64_t address, size_t *available)
{
	const struct memory_range *code = data;
	if (address - code->start >= code->size)
		return NULL;
	*available = code->size - (address - code->start);
	return code->bytes + (address - code->start);
}

/* musl's _start has neither a size nor an unwind entry. Its instructions show where it ends. */
static struct symbol_function *find_start_up_symbol(struct image_names *names,
						    struct file_address address)
{
	struct file_address entry = { names->file ? names->file->header.e_entry : 0 };
	if (!entry.value || address.value - entry.value >= LONGEST_NAMED_START_UP)
		return NULL;
	const Elf64_Phdr *segment = elf_file_segment(names->file, entry);
	if (!segment)
		return NULL;
	uint8_t bytes[LONGEST_NAMED_START_UP];
	size_t size = MIN(sizeof(bytes), segment->p_filesz - (entry.value - segment->p_vaddr));
	struct code code = { start_up_bytes,
			     .data = &(struct memory_range){ entry.value, size, bytes } };
	if (!elf_file_read(names->file, entry, bytes, size) ||
	    address.value >= code_start_up_end(&code, entry.value))
		return NULL;
	return symbol_names_find(names->symbols, entry);
}

static const struct range *find_unwind_entry(struct image_names *names, struct file_address address)
{
	if (!names->knows_unwind_entries && names->file)
		unwind_entries_read(names->file, &names->unwind_entries);
	names->knows_unwind_entries = true;
	return range_index_find(&names->unwind_entries, address.value);
}

static struct symbol_function *find_entry_symbol(struct image_names *names,
						 const struct range *entry)
{
	struct file_address start = { entry->start }, entry_point;
	struct symbol_function *symbol = symbol_names_find(names->symbols, start);
	if (!symbol && is_vdso(names) && stub_find_entry_point(names->file, start, &entry_point))
		return symbol_names_find(names->symbols, entry_point);
	return symbol;
}

/* @symbol is NULL for code that no symbol's size covers. */
static void name_without_dwarf(struct image_names *names, struct file_address address,
			       struct symbol_function *symbol, struct frame_name *name)
{
	const struct range *entry = symbol ? NULL : find_unwind_entry(names, address);
	if (!symbol)
		symbol = entry ? find_entry_symbol(names, entry)
			       : find_start_up_symbol(names, address);
	if (symbol) {
		frame_name_set_line(name, NAME_FROM_SYMBOL_TABLE,
				    symbol_names_locate(names->symbols, symbol));
		count_folded(names, symbol, &name->lines[0]);
	} else if (entry) {
		g_autofree char *file_name = g_path_get_basename(names->search.path);
		g_autofree char *text = g_strdup_printf("%s+0x%" PRIx64, file_name, entry->start);
		frame_name_set(name, NAME_FROM_UNWIND_ENTRY, name_pool_keep(names->pool, text));
	} else {
		name_whole_file(names->pool, names->search.path, name);
	}
}

static bool find_variable(struct image_names *names, struct file_address address,
			  struct frame_name *name)
{
	if (!elf_file_holds_variable(names->file, address))
		return false;
	if (!names->knows_variables) {
		g_autoptr(elf_file) file = find_file(names, NULL, has_symbols);
		names->variables = symbol_table_open_variables(file ?: names->file,
							       file ? SHT_SYMTAB : SHT_DYNSYM);
	}
	names->knows_variables = true;
	variable_name(names->variables, names->search.path, address, names->pool, name);
	return true;
}

void image_names_find(struct image_names *names, struct file_address address,
		      struct frame_name *name)
{
	if (find_variable(names, address, name) || find_in_go_table(names, address, name))
		return;
	struct symbol_function *symbol = symbol_names_find(names->symbols, address);
	if (!symbol && find_in_plt(names, address, name))
		return;

	if (names->dwarf_file)
		open_debug_info(names);
	if (!names->debug_info || !debug_info_find(names->debug_info, address, symbol, name)) {
		name_without_dwarf(names, address, symbol, name);
		return;
	}
	name->source = NAME_FROM_DEBUG_INFO;
	struct source_line *outermost = &name->lines[name->count - 1];
	if (outermost->function) {
		if (symbol)
			count_folded(names, symbol, outermost);
		return;
	}
	struct frame_name fallback;
	name_without_dwarf(names, address, symbol, &fallback);
	fallback.lines[0].file = outermost->file;
	fallback.lines[0].line = outermost->line;
	*outermost = fallback.lines[0];
	if (!symbol)
		name->source = fallback.source;
}

bool image_names_find_bounds(struct image_names *names, struct file_address address,
			     struct range *bounds)
{
	struct go_function function;
	if (names->go_table && go_table_find(names->go_table, address, &function)) {
		*bounds = (struct range){ function.start.value,
					  .size = function.end.value - function.start.value };
		return true;
	}
	struct aliases aliases;
	symbol_names_list_aliases(names->symbols, address, &aliases);
	if (aliases.count && aliases.size > 1) {
		*bounds = (struct range){ aliases.start.value, .size = aliases.size };
		return true;
	}
	const struct range *entry = find_unwind_entry(names, address);
	if (entry)
		*bounds = *entry;
	return entry != NULL;
}

bool image_names_are_unchanged(const struct image_names *names)
{
	return (!names->file || elf_file_is_unchanged(names->file)) &&
	       symbol_names_are_unchanged(names->symbols) &&
	       symbol_table_is_unchanged(names->variables) &&
	       debug_info_is_unchanged(names->debug_info);
}

void name_whole_file(struct name_pool *pool, const char *path, struct frame_name *name)
{
	g_autofree char *file_name = g_path_get_basename(path);
	g_autofree char *text = g_strdup_printf(file_name[0] == '[' ? "%s" : "[%s]", file_name);
	frame_name_set(name, NAME_MADE_UP, name_pool_keep(pool, text));
}
