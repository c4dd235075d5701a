/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The processor's registers and constants. BPF and the host both compile this. */
#pragma once

#define MACHINE_NAME "x86-64"
#define ELF_MACHINE EM_X86_64
/* Every size of page that a kernel may use is a multiple of this. */
#define SMALLEST_PAGE 4096
/* What debuggers and uprobes write at @offset in code. */
#define breakpoint_byte(offset) 0xcc
#define SHORTEST_INSTRUCTION 1
/* From its thread pointer to where glibc and musl keep a thread's id. */
#define THREAD_ID_OFFSETS 0x2d0, 0x30

/* In the order in which DWARF numbers them, with the instruction pointer last. */
// clang-format off
enum register_number {
	REGISTER_AX, REGISTER_DX, REGISTER_CX, REGISTER_BX,
	REGISTER_SI, REGISTER_DI, REGISTER_FP, REGISTER_SP,
	REGISTER_R8, REGISTER_R9, REGISTER_R10, REGISTER_R11,
	REGISTER_R12, REGISTER_R13, REGISTER_R14, REGISTER_R15,
	REGISTER_IP,
	REGISTER_COUNT,

	/* A system call's number, and what it returns. */
	REGISTER_SYSTEM_CALL = REGISTER_AX, REGISTER_RESULT = REGISTER_AX,
	/* Go code keeps its running goroutine here, since 1.17. */
	REGISTER_GO_G = REGISTER_R14,
};
// clang-format on

#define CALLEE_SAVED_REGISTERS (1u << REGISTER_BX | 1u << REGISTER_FP | 0xfu << REGISTER_R12)

/* The address in a saved return address, which some processors sign. */
#define unsigned_return_address(word) (word)

/* Takes no room, since a call puts its return address on the stack. */
struct link_register {
};
