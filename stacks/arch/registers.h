/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* A thread's general registers, and the ways to them from each source's own order. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "arch/machine.h"

#define ALL_REGISTERS ((1ull << REGISTER_COUNT) - 1)

struct registers {
	/* 0 where unknown. */
	uint64_t values[REGISTER_COUNT];
	uint64_t known;
	/* 0 where unknown. Only a stopped thread gives it. */
	uint64_t thread_pointer;
};

/* Ends with NULL. */
extern const char *const register_names[REGISTER_COUNT + 1];

#define SYSTEM_CALL_ARGUMENTS 6
extern const uint8_t system_call_registers[SYSTEM_CALL_ARGUMENTS];

struct abi_registers;
struct kernel_registers;

void registers_from_agent(struct registers *registers, const struct abi_registers *from);
void registers_from_kernel(struct registers *registers, const struct kernel_registers *from);

/* The registers to ask perf for, and the way back from the order in which it gives them. */
uint64_t registers_perf_mask(void);
void registers_from_perf(struct registers *registers, const uint64_t values[REGISTER_COUNT]);

/* For a thread that is in the kernel: whether a system call has led there and has not ended. */
bool registers_are_in_system_call(const struct registers *registers);
/* Whether the last instruction that ran may be a system call. */
bool registers_follow_system_call(const struct registers *registers);

static inline bool register_is_known(const struct registers *registers, uint64_t number)
{
	return number < REGISTER_COUNT && registers->known >> number & 1;
}

static inline void register_set(struct registers *registers, unsigned number, uint64_t value)
{
	registers->values[number] = value;
	registers->known |= 1ull << number;
}
