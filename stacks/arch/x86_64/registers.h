/* A thread's general registers, in the order in which DWARF numbers them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

// clang-format off
enum register_number {
	REGISTER_AX, REGISTER_DX, REGISTER_CX, REGISTER_BX,
	REGISTER_SI, REGISTER_DI, REGISTER_FP, REGISTER_SP,
	REGISTER_R8, REGISTER_R9, REGISTER_R10, REGISTER_R11,
	REGISTER_R12, REGISTER_R13, REGISTER_R14, REGISTER_R15,
	REGISTER_IP,
	REGISTER_COUNT
};
// clang-format on

#define ALL_REGISTERS ((1u << REGISTER_COUNT) - 1)
#define CALLEE_SAVED_REGISTERS (1u << REGISTER_BX | 1u << REGISTER_FP | 0xfu << REGISTER_R12)

struct registers {
	/* 0 where unknown. */
	uint64_t values[REGISTER_COUNT];
	uint32_t known;
	/* The base of fs, or 0. Only a stopped thread gives it. */
	uint64_t thread_pointer;
};

/* Ends with NULL. */
extern const char *const register_names[REGISTER_COUNT + 1];

#define SYSTEM_CALL_ARGUMENTS 6
extern const uint8_t system_call_registers[SYSTEM_CALL_ARGUMENTS];

struct pt_regs;

/* From what the kernel saved on entry; ptrace's registers begin with the same layout. */
void registers_from_kernel(struct registers *registers, const struct pt_regs *saved);

/* The registers to ask perf for, and the way back from the order in which it gives them. */
uint64_t registers_perf_mask(void);
void registers_from_perf(struct registers *registers, const uint64_t values[REGISTER_COUNT]);

static inline bool register_is_known(const struct registers *registers, uint64_t number)
{
	return number < REGISTER_COUNT && registers->known >> number & 1;
}

static inline void register_set(struct registers *registers, unsigned number, uint64_t value)
{
	registers->values[number] = value;
	registers->known |= 1u << number;
}
