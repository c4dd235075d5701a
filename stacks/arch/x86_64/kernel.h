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
struct thread_struct {
	unsigned long fsbase;
} __attribute__((preserve_access_index));

#define task_thread_pointer(task) ((task)->thread.fsbase)

/* A thread library's block starts with its own address. Go's does not. */
#define thread_pointer_is_from_libc(pointer, first_word) ((first_word) == (pointer))
#endif
