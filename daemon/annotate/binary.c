/* Disassembles a function whole, and names each instruction as a recording would. */
#include "daemon/annotate/binary.h"

#include "arch/machine.h"
#include "base/descriptor.h"
#include "base/text/encodings.h"
#include "daemon/annotate/binary_search.h"
#include "stacks/symbols/disassembler.h"
#include "stacks/symbols/downloader.h"
#include "stacks/symbols/image_names.h"
#include "stacks/target/image/dwarf_sections.h"
#include "stacks/target/image/safe_open.h"

#define LARGEST_FUNCTION (2 << 20)

struct binary {
	struct binary_tools *tools;
	char *path;
	struct build_id build_id;
	/* Its file is NULL where there is a problem. */
	struct debug_search search;
	char *problem;
	uint64_t build_time;
	/* These three are NULL without DWARF, and the last until a source is checked. */
	struct downloaded_files debug;
	struct dwarf_sections *line_tables;
	struct image_names *names;
	/* Of struct found_code, by its start. */
	GHashTable *functions;
	/* The arrays of lines that their instructions share. */
	GPtrArray *lines;
};

void binary_tools_clear(struct binary_tools *tools)
{
	g_clear_pointer(&tools->disassembler, disassembler_free);
	g_clear_pointer(&tools->pool.demangler, demangler_free);
	g_clear_pointer(&tools->pool.texts, g_string_chunk_free);
}

static bool has_dwarf(const struct elf_file *file)
{
	return elf_file_debug_section(file, "info") != NULL;
}

static void find_debug_files(struct binary *binary)
{
	struct elf_file *file = binary->search.file;
	binary->debug.debug_file = file && has_dwarf(file)
					   ? elf_file_ref(file)
					   : debug_file_find(&binary->search, has_dwarf);
	if (binary->debug.debug_file || !file || !binary->build_id.size)
		return;
	struct naming_job download = downloader_fetch_debug_files(&binary->build_id);
	if (download.debug_file)
		binary->debug.debug_file = elf_file_open(OWN_ROOT, download.debug_file);
	if (download.alternate)
		binary->debug.alternate = elf_file_open(OWN_ROOT, download.alternate);
	g_free(download.debug_file);
	g_free(download.alternate);
	g_free(download.problem);
}

/* Nix and some container builds give every file the first seconds of 1970, or of 1980. */
static void note_time(struct binary *binary, const struct elf_file *file)
{
	const time_t year_1990 = 631152000;
	if (file && file->status.st_mtime > year_1990)
		binary->build_time =
			MIN(binary->build_time ?: UINT64_MAX, time_of_change(&file->status));
}

static void free_code(void *data)
{
	struct found_code *code = data;
	g_array_unref(code->instructions);
	g_free(code);
}

struct binary *binary_open(const struct code_origin *origin, int root, struct binary_tools *tools)
{
	struct binary *binary = g_new(struct binary, 1);
	*binary = (struct binary){
		.tools = tools,
		.path = g_strdup(origin->path),
		.functions = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_code),
		.lines = g_ptr_array_new_with_free_func(g_free),
	};
	binary->build_id.size = (uint8_t)parse_hexadecimal(origin->build_id, binary->build_id.bytes,
							   BUILD_ID_MAX_SIZE);
	binary->search = (struct debug_search){ binary->path, &binary->build_id, NULL, root,
						tools->symbol_folders };
	binary->search.file = binary_search(origin, &binary->search, &binary->problem);
	find_debug_files(binary);
	note_time(binary, binary->search.file);
	note_time(binary, binary->debug.debug_file);
	if (!binary->search.file)
		descriptor_close(&binary->search.root);
	return binary;
}

void binary_free(struct binary *binary)
{
	g_ptr_array_unref(binary->lines);
	g_hash_table_unref(binary->functions);
	image_names_free(binary->names);
	dwarf_sections_free(binary->line_tables);
	elf_file_unref(binary->debug.alternate);
	elf_file_unref(binary->debug.debug_file);
	elf_file_unref(binary->search.file);
	descriptor_close(&binary->search.root);
	g_free(binary->problem);
	g_free(binary->path);
	g_free(binary);
}

static bool has_same_lines(const struct found_instruction *other, const struct frame_name *name)
{
	if (other->line_count != name->count)
		return false;
	/* The pool keeps each text once. */
	for (size_t i = 0; i < name->count; i++) {
		const struct source_line *a = &other->lines[i], *b = &name->lines[i];
		if (a->line != b->line || a->file != b->file || a->function != b->function ||
		    a->signature != b->signature)
			return false;
	}
	return true;
}

/* @instruction still has the lines of the one before it. */
static void find_lines(struct binary *binary, struct found_instruction *instruction)
{
	struct frame_name name;
	image_names_find(binary->names, (struct file_address){ instruction->address }, &name);
	if (has_same_lines(instruction, &name))
		return;
	void *lines = g_memdup2(name.lines, name.count * sizeof(*name.lines));
	g_ptr_array_add(binary->lines, lines);
	instruction->lines = lines;
	instruction->line_count = (uint16_t)name.count;
}

static void append_target(struct binary *binary, struct file_address target, GString *text)
{
	struct frame_name name;
	image_names_find(binary->names, target, &name);
	if (name.source != NAME_MADE_UP)
		g_string_append_printf(text, " <%s>", name.lines[name.count - 1].function);
}

static void disassemble_code(struct binary *binary, const uint8_t *bytes, struct found_code *code)
{
	size_t size = code->end - code->start;
	g_autofree bool *is_target = g_new0(bool, size);
	g_autoptr(GString) text = g_string_new(NULL);
	struct found_instruction instruction = { 0 };
	/* Go's table counts the breakpoints that fill the room before the next function. */
	size_t used = size;
	while (used > 1 && bytes[used - 1] == breakpoint_byte(used - 1))
		used--;
	for (size_t at = 0; at < used; at += instruction.size) {
		instruction.address = code->start + at;
		struct disassembled read =
			disassemble(binary->tools->disassembler, bytes + at, size - at,
				    (struct file_address){ instruction.address }, text);
		bool stays_inside = !read.is_call && read.target.value - code->start < size;
		if (stays_inside)
			is_target[read.target.value - code->start] = true;
		else if (read.target.value)
			append_target(binary, read.target, text);
		instruction.size = read.size;
		instruction.is_call = read.is_call;
		instruction.jumps_back = stays_inside && read.target.value <= instruction.address;
		instruction.text = name_pool_keep(&binary->tools->pool, text->str);
		find_lines(binary, &instruction);
		g_array_append_val(code->instructions, instruction);
	}
	for (guint i = 0; i < code->instructions->len; i++) {
		struct found_instruction *each =
			&g_array_index(code->instructions, struct found_instruction, i);
		each->is_jump_target = is_target[each->address - code->start];
	}
}

/* Returns the problem, if there is one. */
static const char *read_code(struct binary *binary, struct found_code *code)
{
	size_t size = code->end - code->start;
	if (size > LARGEST_FUNCTION || size > binary->tools->code_budget)
		return "its code passes the limit of 2 MiB for a function, or 8 MiB in all.\n"
		       "Read it with objdump.";
	g_autofree uint8_t *bytes = g_malloc(size);
	if (!elf_file_read(binary->search.file, (struct file_address){ code->start }, bytes, size))
		return "the file does not hold this function's code.\n"
		       "Give --symbols a folder with a whole copy.";
	binary->tools->code_budget -= size;
	disassemble_code(binary, bytes, code);
	return image_names_are_unchanged(binary->names)
		       ? NULL
		       : "the file was overwritten while profd read it.\n"
			 "Give --symbols a folder with the build that ran.";
}

static const char *prepare(struct binary *binary)
{
	struct binary_tools *tools = binary->tools;
	const char *problem = binary->problem;
	if (!problem && !tools->disassembler)
		tools->disassembler = disassembler_open(&problem);
	if (problem || binary->names)
		return problem;
	if (!tools->pool.texts)
		tools->pool = (struct name_pool){ g_string_chunk_new(16384), demangler_new() };
	binary->names = image_names_open(&binary->search, &binary->debug, false, &tools->pool);
	return NULL;
}

const struct found_code *binary_find_code(struct binary *binary, struct file_address address,
					  const char **problem)
{
	if ((*problem = prepare(binary)))
		return NULL;
	struct range bounds;
	if (!image_names_find_bounds(binary->names, address, &bounds)) {
		*problem = "nothing in the file tells where this function starts.\n"
			   "Give --symbols a folder with its debug file.";
		return NULL;
	}
	struct found_code *code = g_hash_table_lookup(binary->functions, &bounds.start);
	if (code)
		return code;
	code = g_new(struct found_code, 1);
	*code = (struct found_code){ bounds.start, bounds.start + bounds.size,
				     g_array_new(FALSE, FALSE, sizeof(struct found_instruction)) };
	if ((*problem = read_code(binary, code)))
		g_clear_pointer(&code, free_code);
	else
		g_hash_table_insert(binary->functions, &code->start, code);
	return code;
}

const struct build_id *binary_build_id(const struct binary *binary)
{
	return &binary->build_id;
}

uint64_t binary_build_time(const struct binary *binary)
{
	return binary->build_time;
}

static struct bytes section_bytes(const struct dwarf_sections *sections, size_t index)
{
	const Elf_Data *data = dwarf_sections_data(sections, index);
	return data ? (struct bytes){ data->d_buf, data->d_size } : (struct bytes){ 0 };
}

enum checksum_verdict binary_check_source(struct binary *binary, const char *path,
					  struct bytes text)
{
	if (!binary->line_tables && binary->debug.debug_file)
		binary->line_tables = dwarf_sections_open(
			binary->debug.debug_file, (const char *const[]){ "line", "line_str", NULL },
			NULL);
	if (!binary->line_tables)
		return CHECKSUM_UNKNOWN;
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_MD5);
	uint8_t digest[SOURCE_CHECKSUM_SIZE];
	g_checksum_update(checksum, text.at, (gssize)text.left);
	g_checksum_get_digest(checksum, digest, &(gsize){ sizeof(digest) });
	return source_checksum_compare(section_bytes(binary->line_tables, 0),
				       section_bytes(binary->line_tables, 1), path, digest);
}
