/* Turns the kernel's orders of registers into DWARF's. */
#include "stacks/arch/registers.h"

#include <asm/perf_regs.h>
#include <errno.h>

#include "agent/arch/abi.h"
#include "arch/kernel.h"

const char *const register_names[REGISTER_COUNT + 1] = {
	"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8",
	"r9",  "r10", "r11", "r12", "r13", "r14", "r15", "rip",
};

const uint8_t system_call_registers[SYSTEM_CALL_ARGUMENTS] = {
	REGISTER_DI, REGISTER_SI, REGISTER_DX, REGISTER_R10, REGISTER_R8, REGISTER_R9,
};

static const uint8_t perf_numbers[REGISTER_COUNT] = {
	PERF_REG_X86_AX,  PERF_REG_X86_DX,  PERF_REG_X86_CX,  PERF_REG_X86_BX,	PERF_REG_X86_SI,
	PERF_REG_X86_DI,  PERF_REG_X86_BP,  PERF_REG_X86_SP,  PERF_REG_X86_R8,	PERF_REG_X86_R9,
	PERF_REG_X86_R10, PERF_REG_X86_R11, PERF_REG_X86_R12, PERF_REG_X86_R13, PERF_REG_X86_R14,
	PERF_REG_X86_R15, PERF_REG_X86_IP,
};

void registers_from_agent(struct registers *registers, const struct abi_registers *from)
{
	*registers = (struct registers){
		// clang-format off
		.values = { [REGISTER_BX] = from->bx, [REGISTER_FP] = from->bp, from->sp,
			    [REGISTER_R12] = from->r12, from->r13, from->r14, from->r15, from->ip },
		// clang-format on
		.known = CALLEE_SAVED_REGISTERS | 1u << REGISTER_SP | 1u << REGISTER_IP,
	};
}

void registers_from_kernel(struct registers *registers, const struct kernel_registers *from)
{
	*registers = (struct registers){ .known = ALL_REGISTERS };
	kernel_register_values(from, registers->values);
}

uint64_t registers_perf_mask(void)
{
	return ((1u << (PERF_REG_X86_IP + 1)) - 1) | 0xffu << PERF_REG_X86_R8;
}

void registers_from_perf(struct registers *registers, const uint64_t values[REGISTER_COUNT])
{
	for (unsigned number = 0; number < REGISTER_COUNT; number++) {
		uint64_t before = registers_perf_mask() & ((1u << perf_numbers[number]) - 1);
		registers->values[number] = values[__builtin_popcountll(before)];
	}
	registers->known = ALL_REGISTERS;
	registers->thread_pointer = 0;
}

/* The kernel starts each call with this result. */
bool registers_are_in_system_call(const struct registers *registers)
{
	return registers->values[REGISTER_AX] == (uint64_t)-ENOSYS;
}

/* The instruction leaves its return address in rcx. */
bool registers_follow_system_call(const struct registers *registers)
{
	return register_is_known(registers, REGISTER_CX) &&
	       registers->values[REGISTER_CX] == registers->values[REGISTER_IP];
}
