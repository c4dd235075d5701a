/* What the agent and its reader share that depends on the processor. */
#pragma once

#include <elf.h>
#include <stdint.h>

#define ABI_MACHINE EM_X86_64
#define ABI_LOADER "ld-linux-x86-64.so.2"
/* The version of glibc's present condition variables. */
#define ABI_CONDITION_VERSION "GLIBC_2.3.2"
/* The largest page that a kernel may use, to which the shared memory is laid out. */
#define ABI_PAGE_SIZE 4096
/* The general registers and the instruction pointer. */
#define ABI_REGISTER_COUNT 17
/* Of a struct abi_fault, which holds them. */
#define ABI_FAULT_SIZE 256

/* The registers that a callee preserves: all that a walk from a call needs. */
struct abi_registers {
	uint64_t ip, sp, bp, bx, r12, r13, r14, r15;
};

_Static_assert(sizeof(struct abi_registers) == 64, "the layout is frozen");

/* What a relocation stores in a word. */
enum abi_reference {
	ABI_REFERENCE_NONE,
	/* A symbol's address: for the PLT, in the rest of the offset table, or in a variable. */
	ABI_REFERENCE_CALL,
	ABI_REFERENCE_TABLE,
	ABI_REFERENCE_VARIABLE,
};

static inline enum abi_reference abi_reference_of(uint32_t type)
{
	return type == R_X86_64_JUMP_SLOT  ? ABI_REFERENCE_CALL
	       : type == R_X86_64_GLOB_DAT ? ABI_REFERENCE_TABLE
	       : type == R_X86_64_64	   ? ABI_REFERENCE_VARIABLE

				     : ABI_REFERENCE_NONE;
}

static inline uint64_t abi_read_cycles(void)
{
	return __builtin_ia32_rdtsc();
}

/* Reads the counter after all earlier instructions and before all later ones. */
static inline uint64_t abi_read_cycles_in_order(void)
{
	__builtin_ia32_lfence();
	uint64_t cycles = __builtin_ia32_rdtsc();
	__builtin_ia32_lfence();
	return cycles;
}

/* The kernel's name for that counter as a clock source. */
#define ABI_CYCLES_CLOCK_SOURCE "tsc"

/* Describes the calling function's own frame, so it holds only until that function returns. */
static inline __attribute__((always_inline)) void abi_read_registers(struct abi_registers *to)
{
	__asm__ volatile("movq %%rsp, 8(%0)\n\t"
			 "movq %%rbp, 16(%0)\n\t"
			 "movq %%rbx, 24(%0)\n\t"
			 "movq %%r12, 32(%0)\n\t"
			 "movq %%r13, 40(%0)\n\t"
			 "movq %%r14, 48(%0)\n\t"
			 "movq %%r15, 56(%0)\n\t"
			 "leaq 0(%%rip), %%rax\n\t"
			 "movq %%rax, 0(%0)"
			 :
			 : "D"(to)
			 : "rax", "memory");
}
