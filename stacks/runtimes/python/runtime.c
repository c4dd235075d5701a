/* Recognises CPython by its symbols, whatever file holds it, and finds its layout. */
#include "stacks/runtimes/runtime.h"
#include "stacks/runtimes/managed/source.h"
#include "stacks/runtimes/python/asyncio.h"
#include "stacks/runtimes/python/compiled_code.h"
#include "stacks/runtimes/python/layouts.h"
#include "stacks/runtimes/python/lines.h"
#include "stacks/runtimes/python/walk.h"
#include "stacks/target/image/elf_symbols.h"
#include "stacks/target/image/image_source.h"

/* The minor version that shows in the symbols, or 0. */
static uint16_t version_by_symbols(const struct elf_file *elf)
{
	Elf64_Sym symbol;
	uint64_t hex_version;
	if (elf_file_find_symbol(elf, "Py_Version", &symbol))
		return elf_file_read(elf, (struct file_address){ symbol.st_value }, &hex_version,
				     sizeof(hex_version))
			       ? python_version_of(hex_version, false)
			       : 0;
	static const char *const landmarks[] = { PYTHON_LANDMARKS };
	uint16_t found = 0;
	while (found < G_N_ELEMENTS(landmarks) &&
	       elf_file_find_symbol(elf, landmarks[found], &symbol))
		found++;
	return found ? OLDEST_PYTHON + found - 1 : 0;
}

static bool is_plausible(const struct python_layout *layout)
{
	uint16_t frame_fields = MAX(MAX(layout->frame_code, layout->frame_previous),
				    MAX(layout->frame_instruction, layout->frame_owner));
	uint16_t code_fields = MAX(MAX(layout->code_name, layout->code_file),
				   MAX(layout->code_lines, layout->code_first_traceable));
	uint16_t state_fields = MAX(MAX(layout->state_next, layout->state_interpreter),
				    MAX(layout->state_frame, layout->state_base_frame));
	return frame_fields < layout->frame_size && layout->frame_size <= PYTHON_OBJECT_ROOM &&
	       code_fields < layout->code_size && layout->code_size <= PYTHON_OBJECT_ROOM &&
	       state_fields < layout->state_thread && layout->state_thread < PYTHON_OBJECT_ROOM &&
	       layout->text_state < layout->text_ascii_data &&
	       layout->text_ascii_data < layout->text_compact_data;
}

/* Before 3.13, a build with other sizes of objects shows in its type of code objects. */
static bool matches_code_type(const struct elf_file *elf, const struct python_layout *layout)
{
	Elf64_Sym symbol;
	uint64_t size;
	return !elf_file_find_symbol(elf, "PyCode_Type", &symbol) ||
	       (elf_file_read(elf,
			      (struct file_address){ symbol.st_value + layout->type_basic_size },
			      &size, sizeof(size)) &&
		size == layout->code_size);
}

/* The file has the anchor's first value, so this works after the process has gone. */
static bool find_layout(const struct elf_file *elf, struct runtime_instance *instance)
{
	union {
		struct python_description start;
		uint64_t words[PYTHON_DESCRIPTION_ROOM / 8];
	} table = { 0 };
	elf_file_read(elf, (struct file_address){ instance->anchor }, &table, sizeof(table));
	bool is_described = table.start.cookie == PYTHON_COOKIE;
	uint16_t version = is_described ? python_version_of(table.start.hex_version,
							    table.start.is_free_threaded)
					: version_by_symbols(elf);
	const struct python_version *row = python_find_version(version, is_described);
	if (!row)
		return false;
	instance->kind = RUNTIME_PYTHON;
	instance->version = version;
	for (size_t i = 0; i < PYTHON_LAYOUT_WORDS; i++)
		instance->layout[i] = python_layout_word(row, table.words, i);
	const struct python_layout *layout = (const void *)instance->layout;
	return is_plausible(layout) && matches_code_type(elf, layout);
}

static bool detect(struct image *image, struct runtime_file *file)
{
	const struct elf_file *elf = image_file(image);
	/* A program that embeds it need not export anything. */
	const Elf64_Shdr *section = elf_file_section(elf, ".PyRuntime");
	Elf64_Sym symbol;
	if (!section && !elf_file_find_export(elf, PYTHON_ANCHOR, &symbol))
		return false;
	file->instance.anchor = section ? section->sh_addr : symbol.st_value;
	if (!find_layout(elf, &file->instance))
		file->problem = "it is not a release or candidate of CPython 3.9 to 3.15, or was "
				"built with another layout";
	if (elf_file_find_symbol(elf, "_PyEval_EvalFrameDefault", &symbol))
		file->loop = (struct range){ symbol.st_value, .size = symbol.st_size };
	if (python_minor(file->instance.version) >= 15 &&
	    elf_file_find_symbol(elf, PYTHON_JIT_ENTRY, &symbol))
		file->code_entry = (struct range){ symbol.st_value, .size = symbol.st_size };
	if (elf_file_find_symbol(elf, "PyGC_Collect", &symbol))
		file->collector_entry = (struct range){ symbol.st_value, .size = symbol.st_size };
	return true;
}

static char *spell_version(uint16_t version)
{
	return g_strdup_printf("%sPython 3.%d",
			       version & PYTHON_FREE_THREADED ? "free-threaded " : "",
			       python_minor(version));
}

static const struct managed_reader reader = {
	.kind = RUNTIME_PYTHON,
	.title = "Python",
	.mapping_path = "[python]",
	.fiber_library = "/_greenlet.",
	.detect = detect,
	.spell_version = spell_version,
	.begin = python_begin,
	.step = python_step,
	.read_code = python_read_code,
	.decode_lines = python_decode_lines,
	.propose_rule = python_propose_rule,
	.own_code_name = "[Python JIT code]",
};

const struct runtime python_runtime = {
	.name = "python",
	.usual_files = (const char *const[]){ "python*", "libpython*", NULL },
	.reader = &reader,
	.tasks = &asyncio_reader,
};
