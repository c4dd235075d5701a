/* The registers that an agent hands over, as the unwinder takes them. */
#pragma once

#include "agent/arch/abi.h"
#include "arch/registers.h"

static inline struct registers registers_from_agent(const struct abi_registers *from)
{
	struct registers registers = { 0 };
	register_set(&registers, REGISTER_IP, from->ip);
	register_set(&registers, REGISTER_SP, from->sp);
	register_set(&registers, REGISTER_FP, from->bp);
	register_set(&registers, REGISTER_BX, from->bx);
	register_set(&registers, REGISTER_R12, from->r12);
	register_set(&registers, REGISTER_R13, from->r13);
	register_set(&registers, REGISTER_R14, from->r14);
	register_set(&registers, REGISTER_R15, from->r15);
	return registers;
}
