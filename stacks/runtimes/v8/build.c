/* Takes V8's layout from its constants, and from its version where they leave a gap. */
#include "stacks/runtimes/v8/build.h"

#include <dwarf.h>
#include <string.h>

#include "stacks/target/image/elf_symbols.h"

/* V8 has 1.3 to 2.1 MiB of them. No function comes near. */
#define SMALLEST_BUILTINS (512u << 10)

static uint32_t read_export(const struct elf_file *file, const char *name)
{
	Elf64_Sym symbol;
	uint32_t value;
	bool is_read = elf_file_find_export(file, name, &symbol) &&
		       elf_file_read(file, (struct file_address){ symbol.st_value }, &value,
				     sizeof(value));
	return is_read ? value : 0;
}

uint32_t v8_find_version(const struct elf_file *file)
{
	if (!read_export(file, "v8dbg_HeapObjectTag"))
		return 0;
	return V8_VERSION(MIN(read_export(file, "_ZN2v88internal7Version6major_E"), 99),
			  MIN(read_export(file, "_ZN2v88internal7Version6minor_E"), 99));
}

struct search {
	const struct v8_constants *constants;
	bool has_failed;
};

static uint16_t need(struct search *search, const char *name)
{
	int32_t value = v8_constant(search->constants, name, -1);
	search->has_failed |= value < 0 || value > UINT16_MAX;
	return (uint16_t)value;
}

static uint16_t prefer(struct search *search, const char *name, uint16_t otherwise)
{
	return (uint16_t)v8_constant(search->constants, name, otherwise);
}

static void find_function_fields(struct search *search, struct v8_layout *layout)
{
	layout->function_shared = need(search, "class_JSFunction__shared__");
	layout->shared_name = need(search, "class_SharedFunctionInfo__name_or_scope_info__");
	layout->shared_builtin = layout->shared_name - sizeof(uint64_t);
	layout->shared_script =
		prefer(search, "class_SharedFunctionInfo__script_or_debug_info__", 0)
			?: need(search, "class_SharedFunctionInfo__script__");
	layout->shared_literal_id =
		need(search, "class_SharedFunctionInfo__flags__") + sizeof(uint32_t);
	layout->bytecode_start = need(search, "class_BytecodeArray__data__");
	layout->shared_type = need(search, "type_SharedFunctionInfo__");
	layout->script_type = need(search, "type_Script__");
	layout->bytecode_type = need(search, "type_BytecodeArray__");
	search->has_failed |=
		need(search, "class_Script__line_ends__") + sizeof(uint64_t) != V8_SCRIPT_ID ||
		layout->shared_literal_id >= V8_OBJECT_WORDS * sizeof(uint64_t);
}

static void find_code_fields(struct search *search, uint32_t version, struct v8_layout *layout)
{
	layout->code_type = need(search, "type_Code__");
	layout->stream_type = prefer(search, "type_InstructionStream__", layout->code_type);
	if (layout->stream_type == layout->code_type) {
		layout->stream_header = need(search, "class_Code__instruction_start__");
		layout->code_data = 16;
	} else {
		layout->stream_header =
			need(search, "class_InstructionStream__instruction_start__");
		layout->stream_code = 8;
		layout->code_stream = prefer(search, "class_Code__instruction_stream__", 32);
		layout->code_data = version == V8_VERSION(11, 3) ? 16 : 8;
	}
	layout->code_positions = layout->code_data + sizeof(uint64_t);
	bool is_silent = version == V8_VERSION(11, 3);
	layout->code_flags = is_silent ? 48 : need(search, "class_Code__flags__");
	layout->code_size = is_silent ? 56 : need(search, "class_Code__instruction_size__");
	search->has_failed |=
		MAX(layout->code_flags, layout->code_size) >= V8_OBJECT_WORDS * sizeof(uint64_t) ||
		!layout->stream_header || layout->stream_header % sizeof(uint64_t);

	uint16_t wrapped = prefer(search, "DeoptimizationDataWrappedSharedFunctionInfoIndex", 0);
	uint16_t serial = prefer(search, "DeoptimizationDataOptimizationIdIndex", 5);
	layout->data_has_wrapper = wrapped != 0;
	layout->data_serial = need(search, "class_FixedArray__data__") + serial * sizeof(uint64_t);
	layout->data_shared = layout->data_serial + sizeof(uint64_t);

	layout->baseline_kind = need(search, "CodeKindBaseline");
	layout->regexp_kind = version < V8_VERSION(12, 0) ? 3 : layout->baseline_kind - 7;
}

static void find_frame_types(struct search *search, uint32_t version, struct v8_layout *layout)
{
	static const char *const wasm_types[] = { "frametype_WasmFrame",
						  "frametype_WasmSegmentStartFrame" };
	for (size_t i = 0; i < G_N_ELEMENTS(wasm_types); i++)
		layout->wasm_frames |= 1ull << prefer(search, wasm_types[i], 0) % V8_FRAME_TYPES;
	layout->stub_frame = need(search, "frametype_StubFrame");
	layout->regexp_frame = prefer(search, "frametype_IrregexpFrame", 0);
	layout->has_feedback_slot = version >= V8_VERSION(12, 0);
}

/* The constants leave gaps, so a version that the tests have not met could be misread. */
static bool is_tested(uint32_t version)
{
	static const uint32_t tested[] = {
		V8_VERSION(10, 2), V8_VERSION(11, 3), V8_VERSION(12, 4),
		V8_VERSION(13, 6), V8_VERSION(14, 1), V8_VERSION(14, 6)
	};
	for (size_t i = 0; i < G_N_ELEMENTS(tested); i++)
		if (version == tested[i])
			return true;
	return false;
}

const char *v8_find_layout(const struct v8_constants *constants, uint32_t version,
			   struct v8_layout *layout)
{
	static const struct {
		const char *name;
		int32_t value;
	} assumed[] = {
		{ "SmiShiftSize", 31 },
		{ "CodeKindFieldMask", V8_CODE_KIND_MASK },
		{ "CodeKindFieldShift", 0 },
		{ "class_Map__instance_type__", V8_MAP_TYPE },
		{ "class_String__length__", V8_STRING_LENGTH },
		{ "off_fp_context", -8 * V8_TYPE },
		{ "off_fp_function", -8 * V8_CLOSURE },
		{ "off_fp_bytecode_array", -8 * V8_BYTECODE },
		{ "off_fp_bytecode_offset", -8 * V8_OFFSET },
	};
	if (!is_tested(version))
		return "its V8 is not that of Node.js 18.3 or a later 18, 20, 22, 24, 25 or 26";
	if (v8_constant(constants, "TaggedSize", 0) != sizeof(uint64_t))
		return "its V8 was built with pointer compression";
	struct search search = { .constants = constants };
	for (size_t i = 0; i < G_N_ELEMENTS(assumed); i++)
		search.has_failed |=
			v8_constant(constants, assumed[i].name, -1) != assumed[i].value;
	*layout = (struct v8_layout){ 0 };
	v8_fill_opcode_shapes(layout->opcode_shapes);
	find_function_fields(&search, layout);
	find_code_fields(&search, version, layout);
	find_frame_types(&search, version, layout);
	return search.has_failed ? "its V8 was built with another layout" : NULL;
}

/* They are the one large stretch of .text that the table of unwind entries leaves out. The padding
 * between sections may be larger. */
struct range v8_find_builtins(const struct elf_file *file)
{
	static const uint8_t usual[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
					 DW_EH_PE_datarel | DW_EH_PE_sdata4 };
	const size_t header = 12;
	const Elf64_Shdr *section = elf_file_section(file, ".eh_frame_hdr");
	const Elf64_Shdr *text = elf_file_section(file, ".text");
	g_auto(file_view) table = { 0 };
	if (!text || !elf_file_view_section(file, section, &table) || table.size < header ||
	    memcmp(table.bytes, usual, sizeof(usual)) != 0)
		return (struct range){ 0 };

	struct {
		int32_t start, entry;
	} pair[2], widest = { 0 };
	int64_t width = 0;
	for (size_t at = header; at + sizeof(pair) <= table.size; at += sizeof(*pair)) {
		memcpy(pair, table.bytes + at, sizeof(pair));
		uint64_t text_offset = section->sh_addr - text->sh_addr;
		if ((int64_t)pair[1].start - pair[0].start > width &&
		    text_offset + pair[0].start < text->sh_size &&
		    text_offset + pair[1].start < text->sh_size) {
			width = (int64_t)pair[1].start - pair[0].start;
			widest = pair[0];
		}
	}
	/* An entry has its size, its CIE and its start before the size of its function. */
	uint32_t covered;
	if (!elf_file_read(file, (struct file_address){ section->sh_addr + widest.entry + 12 },
			   &covered, sizeof(covered)) ||
	    width - covered < SMALLEST_BUILTINS)
		return (struct range){ 0 };
	return (struct range){ section->sh_addr + widest.start + covered, .size = width - covered };
}
