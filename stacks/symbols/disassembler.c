/* Capstone is loaded at its first use: the loader would relocate its tables of all processors at
 * each start of profd. */
#include "stacks/symbols/disassembler.h"

#include <dlfcn.h>

#include "arch/machine.h"
#include "stacks/arch/disassembly.h"

#define LIBRARY_VERSION G_STRINGIFY(CS_API_MAJOR)

struct disassembler {
	csh handle;
	cs_insn *instruction;
	typeof(cs_disasm_iter) *decode;
	typeof(cs_free) *free_instructions;
	typeof(cs_close) *close;
};

struct disassembler *disassembler_open(const char **problem)
{
	*problem = "Capstone " LIBRARY_VERSION " cannot be loaded.\n"
		   "Install libcapstone" LIBRARY_VERSION ".";
	void *library = dlopen("libcapstone.so." LIBRARY_VERSION, RTLD_LAZY);
	if (!library)
		return NULL;
	typeof(cs_open) *open_handle = dlsym(library, "cs_open");
	typeof(cs_option) *set_option = dlsym(library, "cs_option");
	typeof(cs_malloc) *allocate = dlsym(library, "cs_malloc");
	struct capstone_choice choice = capstone_choose();
	csh handle;
	if (open_handle(choice.arch, choice.mode, &handle) != CS_ERR_OK)
		return NULL;
	set_option(handle, CS_OPT_SYNTAX, choice.syntax);
	struct disassembler *disassembler = g_new(struct disassembler, 1);
	*disassembler =
		(struct disassembler){ handle, allocate(handle), dlsym(library, "cs_disasm_iter"),
				       dlsym(library, "cs_free"), dlsym(library, "cs_close") };
	*problem = NULL;
	return disassembler;
}

void disassembler_free(struct disassembler *disassembler)
{
	disassembler->free_instructions(disassembler->instruction, 1);
	disassembler->close(&disassembler->handle);
	g_free(disassembler);
}

struct disassembled disassemble(struct disassembler *disassembler, const uint8_t *code,
				size_t available, struct file_address address, GString *text)
{
	struct instruction_outline outline = instruction_outline(code, available, address.value);
	cs_insn *decoded = disassembler->instruction;
	const uint8_t *next = code;
	size_t left = available;
	bool is_known =
		disassembler->decode(disassembler->handle, &next, &left, &address.value, decoded) &&
		(!outline.size || decoded->size == outline.size) && !capstone_has_erred(decoded);
	uint8_t size = is_known ? decoded->size : outline.size ?: MIN(SHORTEST_INSTRUCTION, available);
	g_string_assign(text, is_known ? decoded->mnemonic : ".byte");
	if (is_known && *decoded->op_str)
		g_string_append(g_string_append_c(text, ' '), decoded->op_str);
	for (uint8_t i = 0; !is_known && i < size; i++)
		g_string_append_printf(text, "%s0x%02x", i ? ", " : " ", code[i]);
	return (struct disassembled){ size, { outline.target }, outline.is_call };
}
