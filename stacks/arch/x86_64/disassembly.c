/* Lengths and targets come from the unwinder's decoder. */
#include "stacks/arch/disassembly.h"

#include <string.h>

#include "arch/instruction.h"

struct capstone_choice capstone_choose(void)
{
	return (struct capstone_choice){ CS_ARCH_X86, CS_MODE_64, CS_OPT_SYNTAX_ATT };
}

/* Beside the upper 16 registers of AVX-512, Capstone 4 takes an index for a vector. */
bool capstone_has_erred(const cs_insn *instruction)
{
	const char *address = strchr(instruction->op_str, '(');
	return address && memmem(address, strcspn(address, ")"), "mm", 2) &&
	       !strstr(instruction->mnemonic, "gather") &&
	       !strstr(instruction->mnemonic, "scatter");
}

struct instruction_outline instruction_outline(const uint8_t *code, size_t available,
					       uint64_t address)
{
	struct instruction instruction;
	if (!instruction_decode(code, available, &instruction))
		return (struct instruction_outline){ 0 };
	bool is_direct = instruction.kind == INSTRUCTION_CALL ||
			 instruction.kind == INSTRUCTION_JUMP ||
			 instruction.kind == INSTRUCTION_JUMP_IF;
	return (struct instruction_outline){
		.size = instruction.size,
		.target = is_direct ? address + instruction.size + instruction.amount : 0,
		.is_call = is_call(&instruction),
	};
}
