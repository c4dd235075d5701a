/* The traps of a uprobe, as any program can raise them: each ends in a SIGTRAP. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

#define TRAP_FLAG 0x100

static inline void trap_at_breakpoint(void)
{
	__asm__ volatile("int3");
}

/* It keeps clear of the red zone. The handler must call trap_end_step(). */
static inline void trap_after_step(void)
{
	__asm__ volatile("sub $128, %%rsp; pushf; orq %0, (%%rsp); popf; lea 128(%%rsp), %%rsp"
			 :
			 : "i"(TRAP_FLAG)
			 : "cc", "memory");
}

static inline void trap_end_step(ucontext_t *context)
{
	context->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
}

/* Whether the kernel steps through a probed instruction. It emulates a push of a register, a nop,
 * and a direct jump or call. */
static inline bool trap_needs_step(const uint8_t code[2])
{
	uint8_t opcode = code[code[0] == 0x41];
	return (opcode & 0xf8) != 0x50 && opcode != 0x90 && opcode != 0xe8 && opcode != 0xe9 &&
	       opcode != 0xeb;
}
