/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the kernel keeps of a thread, as BPF reads it. BPF and the host both compile this. */
#pragma once

#include <asm/ptrace.h>

#include "stacks/unwind/rule.h"

/* Saved on each entry into the kernel. A perf event's context begins with the same. */
struct kernel_registers {
	struct pt_regs all;
};

static inline struct cursor cursor_from_kernel(const struct kernel_registers *saved)
{
	const struct pt_regs *all = &saved->all;
	return (struct cursor){ all->rip, all->rsp, all->rbp, .fp_is_known = true };
}

static inline void kernel_register_values(const struct kernel_registers *saved,
					  uint64_t values[REGISTER_COUNT])
{
	const struct pt_regs *all = &saved->all;
	values[REGISTER_AX] = all->rax;
	values[REGISTER_DX] = all->rdx;
	values[REGISTER_CX] = all->rcx;
	values[REGISTER_BX] = all->rbx;
	values[REGISTER_SI] = all->rsi;
	values[REGISTER_DI] = all->rdi;
	values[REGISTER_FP] = all->rbp;
	values[REGISTER_SP] = all->rsp;
	values[REGISTER_R8] = all->r8;
	values[REGISTER_R9] = all->r9;
	values[REGISTER_R10] = all->r10;
	values[REGISTER_R11] = all->r11;
	values[REGISTER_R12] = all->r12;
	values[REGISTER_R13] = all->r13;
	values[REGISTER_R14] = all->r14;
	values[REGISTER_R15] = all->r15;
	values[REGISTER_IP] = all->rip;
}

static inline uint64_t kernel_go_g(const struct kernel_registers *saved)
{
	return saved->all.r14;
}

/* The number of the call by which the thread has entered; negative if it was no system call. */
static inline int64_t kernel_system_call(const struct kernel_registers *saved)
{
	return (int64_t)saved->all.orig_rax;
}

#ifdef __bpf__
#define kernel_ip(saved) ((saved)->all.rip)
#define kernel_sp(saved) ((saved)->all.rsp)

/* A breakpoint's trap leaves ip this far behind it, and so does a push that is emulated there. */
#define BREAKPOINT_ADVANCE 1
/* A bit that such a push flips, where no address has one. */
#define PUSH_MARK (1ull << 63)
#define kernel_push_mark(saved) ((saved)->all.rsp << 60 & PUSH_MARK)

static inline void kernel_call_arguments(const struct kernel_registers *saved, uint64_t first[4])
{
	first[0] = saved->all.rdi;
	first[1] = saved->all.rsi;
	first[2] = saved->all.rdx;
	first[3] = saved->all.r10;
}

struct thread_struct {
	unsigned long fsbase, sp;
} __attribute__((preserve_access_index));

struct task_struct___call { // NOLINT(bugprone-reserved-identifier)
	struct {
		uint32_t status;
	} thread_info;
} __attribute__((preserve_access_index));

/* The kernel's TS_COMPAT: the call that the thread is in has the 32-bit numbers. */
#define STATUS_IN_32_BIT_CALL 2
#define task_call_is_native(task) \
	(!(((struct task_struct___call *)(task))->thread_info.status & STATUS_IN_32_BIT_CALL))

#define task_thread_pointer(task) ((task)->thread.fsbase)
/* Of a thread that is off its CPU. */
#define task_kernel_sp(task) ((task)->thread.sp)

/* A thread library's block starts with its own address. Go's does not. */
#define thread_pointer_is_from_libc(pointer, first_word) ((first_word) == (pointer))
#endif
