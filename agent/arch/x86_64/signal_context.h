/* What crash handling needs to know of the kernel's signal frame. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/ucontext.h>

#include "agent/abi/crash.h"

/* A function may use this much below its stack pointer. */
#define RED_ZONE 128
#define SAVED_STATE_ALIGNMENT 64
#define SYSTEM_CALL_SIZE 2
#define INT3 0xcc

static inline uintptr_t context_ip(const ucontext_t *context)
{
	return context->uc_mcontext.gregs[REG_RIP];
}

static inline uintptr_t context_sp(const ucontext_t *context)
{
	return context->uc_mcontext.gregs[REG_RSP];
}

/* libc's record of a thread starts with its own address. */
static inline bool thread_is_from_libc(void)
{
	uintptr_t first_word;
	__asm__ volatile("movq %%fs:0, %0" : "=r"(first_word));
	return first_word != 0;
}

/* A fault comes again by itself. A breakpoint and a refused system call are already behind. */
static inline void context_repeat_trap(ucontext_t *context, const siginfo_t *info)
{
	greg_t *ip = &context->uc_mcontext.gregs[REG_RIP];
	if (info->si_signo == SIGSYS)
		*ip -= SYSTEM_CALL_SIZE;
	else if (info->si_signo == SIGTRAP && info->si_code == SI_KERNEL)
		*ip -= ((const uint8_t *)*ip)[-1] == INT3 ? 1 : 2;
}

static inline void context_describe(const ucontext_t *context, struct abi_fault *fault)
{
	static const uint8_t order[ABI_REGISTER_COUNT] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
		REG_R9,	 REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
	};
	for (unsigned i = 0; i < ABI_REGISTER_COUNT; i++)
		fault->registers[i] = context->uc_mcontext.gregs[order[i]];
	fault->known_registers = (1U << ABI_REGISTER_COUNT) - 1;
}

static inline void registers_describe(const struct abi_registers *from, struct abi_fault *fault)
{
	const uint64_t known[][2] = {
		{ 3, from->bx },   { 6, from->bp },   { 7, from->sp },	 { 12, from->r12 },
		{ 13, from->r13 }, { 14, from->r14 }, { 15, from->r15 }, { 16, from->ip },
	};
	for (size_t i = 0; i < sizeof(known) / sizeof(known[0]); i++) {
		fault->registers[known[i][0]] = known[i][1];
		fault->known_registers |= 1U << known[i][0];
	}
}

/* The frame starts with the handler's return address, and reaches to the top of its stack. */
static inline char *context_frame(ucontext_t *context)
{
	return (char *)context - sizeof(void *);
}

/* Whether the kernel itself entered the calling handler, rather than another handler. */
#define context_is_from_kernel(context) (__builtin_dwarf_cfa() == (void *)(context))

/* How far the frame, at the top of the alternate stack, is from where it would be without one. */
static inline intptr_t context_shift(const ucontext_t *context)
{
	uintptr_t top = (uintptr_t)context->uc_stack.ss_sp + context->uc_stack.ss_size;
	return (intptr_t)(context_sp(context) - RED_ZONE - top) & -SAVED_STATE_ALIGNMENT;
}

/* The kernel refuses a new signal stack to a thread that is on the present one, and tells that by
 * the stack pointer alone. Signals must be blocked. */
static inline long context_replace_stack(const stack_t *stack)
{
	long result = SYS_sigaltstack;
	__asm__ volatile("movq %%rsp, %%rdx\n\t"
			 "movq %2, %%rsp\n\t"
			 "syscall\n\t"
			 "movq %%rdx, %%rsp"
			 : "+a"(result)
			 : "D"(stack), "r"((char *)stack->ss_sp + stack->ss_size), "S"(0)
			 : "rcx", "rdx", "r11", "memory");
	return result;
}

/* Copies the frame by @shift, and enters @handler on the copy as the kernel would have. */
static inline __attribute__((always_inline, noreturn)) void
context_move(ucontext_t *context, intptr_t shift, void (*handler)(int, siginfo_t *, void *),
	     int number, siginfo_t *info)
{
	char *frame = context_frame(context);
	char *top = (char *)context->uc_stack.ss_sp + context->uc_stack.ss_size;
	if (context->uc_mcontext.fpregs)
		context->uc_mcontext.fpregs = (void *)((char *)context->uc_mcontext.fpregs + shift);
	memcpy(frame + shift, frame, top - frame);
	__asm__ volatile("movq %0, %%rsp\n\t"
			 "jmp *%1"
			 :
			 : "r"(frame + shift), "r"(handler), "D"(number), "S"((char *)info + shift),
			   "d"((char *)context + shift)
			 : "memory");
	__builtin_unreachable();
}
