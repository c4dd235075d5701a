/* Runs bpf_snprintf("%pS") on demand. The program is attached to nothing. It is written out as
 * instructions because profd may be built without libbpf and clang. */
#include "stacks/symbols/kernel_printer.h"

#include <glib.h>
#include <stdlib.h>

#include "base/bpf_call.h"
#include "base/descriptor.h"

/* The kernel's longest symbol, and a module's name. */
#define TEXT_SIZE 640

struct kernel_printer {
	int format, output, program;
	char text[TEXT_SIZE];
};

static int create_text_map(uint32_t flags)
{
	union bpf_attr request;
	bpf_request(&request)->map_type = BPF_MAP_TYPE_ARRAY;
	request.key_size = sizeof(uint32_t);
	request.value_size = TEXT_SIZE;
	request.max_entries = 1;
	request.map_flags = flags;
	return bpf_call(BPF_MAP_CREATE, &request);
}

static int load_program(const struct kernel_printer *printer)
{
	/* Each is: operation, destination, source, offset, constant. */
	const struct bpf_insn code[] = {
		/* The address, from the first argument to the stack. */
		{ BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_1, BPF_REG_1, 0, 0 },
		{ BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, BPF_REG_1, -8, 0 },
		/* bpf_snprintf(output, TEXT_SIZE, format, &address, 8) */
		{ BPF_LD | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_VALUE, 0, printer->output },
		{ 0 },
		{ BPF_ALU64 | BPF_MOV, BPF_REG_2, 0, 0, TEXT_SIZE },
		{ BPF_LD | BPF_DW, BPF_REG_3, BPF_PSEUDO_MAP_VALUE, 0, printer->format },
		{ 0 },
		{ BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_4, BPF_REG_10, 0, 0 },
		{ BPF_ALU64 | BPF_ADD, BPF_REG_4, 0, 0, -8 },
		{ BPF_ALU64 | BPF_MOV, BPF_REG_5, 0, 0, 8 },
		{ BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_snprintf },
		{ BPF_JMP | BPF_EXIT, 0, 0, 0, 0 },
	};
	union bpf_attr request;
	bpf_request(&request)->prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
	request.insns = (uintptr_t)code;
	request.insn_cnt = G_N_ELEMENTS(code);
	request.license = (uintptr_t)BPF_LICENCE;
	g_strlcpy(request.prog_name, "profd_names", sizeof(request.prog_name));
	return bpf_call(BPF_PROG_LOAD, &request);
}

struct kernel_printer *kernel_printer_open(void)
{
	struct kernel_printer *printer = g_new(struct kernel_printer, 1);
	*printer = (struct kernel_printer){ .format = create_text_map(BPF_F_RDONLY_PROG),
					    .output = create_text_map(0),
					    .program = -1,
					    .text = "%pS" };
	if (bpf_call_on_value(BPF_MAP_UPDATE_ELEM, printer->format, printer->text) &&
	    bpf_call_on_value(BPF_MAP_FREEZE, printer->format, NULL))
		printer->program = load_program(printer);
	if (printer->program < 0)
		g_clear_pointer(&printer, kernel_printer_free);
	return printer;
}

void kernel_printer_free(struct kernel_printer *printer)
{
	if (!printer)
		return;
	descriptor_close(&printer->program);
	descriptor_close(&printer->output);
	descriptor_close(&printer->format);
	g_free(printer);
}

struct kernel_symbol kernel_printer_find(struct kernel_printer *printer, uint64_t address)
{
	if (bpf_run(printer->program, &address, sizeof(address)) <= 1 ||
	    !bpf_call_on_value(BPF_MAP_LOOKUP_ELEM, printer->output, printer->text))
		return (struct kernel_symbol){ 0 };
	/* It reads "name+0xOFFSET/0xSIZE", the same with " [module]", or the address itself. */
	char *offset = strchr(printer->text, '+'), *size = strchr(printer->text, '/');
	char *module = strchr(printer->text, '[');
	if (!offset || !size)
		return (struct kernel_symbol){ 0 };
	*offset = *strchrnul(size, ']') = '\0';
	return (struct kernel_symbol){ printer->text, module ? module + 1 : NULL,
				       (uint32_t)strtoul(size + 1, NULL, 16),
				       address - strtoul(offset + 1, NULL, 16) };
}
