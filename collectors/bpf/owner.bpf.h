/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Finds the ordinary user, if any, to whom a task's memory holds no secret at this instant. */
#pragma once

#include "collectors/bpf/maps.bpf.h"

#define DUMPABLE_MASK 3
#define DUMPABLE_BY_OWNER 1

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

/* The three places in which kernels have kept the flag. libbpf ignores what follows "___". */
struct mm_struct___word {
	unsigned long flags;
};

struct mm_struct___bitmap {
	struct {
		unsigned long bits;
	} flags;
};

enum task_dumpable { TASK_DUMPABLE_OFF };

struct task_exec_state {
	enum task_dumpable dumpable;
};

struct task_struct___exec_state {
	struct task_exec_state *exec_state;
};

#pragma clang attribute pop

static __always_inline uint64_t read_kernel_word(const void *address)
{
	uint64_t word = 0;
	bpf_probe_read_kernel(&word, sizeof(word), address);
	return word;
}

/* A kernel that keeps it in yet another place makes every task look undumpable. */
static __always_inline bool is_dumpable(struct task_struct *task)
{
	const struct task_struct___exec_state *newer = (const void *)task;
	if (bpf_core_field_exists(newer->exec_state))
		return (int)BPF_CORE_READ(newer, exec_state, dumpable) == DUMPABLE_BY_OWNER;
	const char *memory = (const char *)BPF_CORE_READ(task, mm);
	uint64_t flags = 0;
	if (bpf_core_field_exists(struct mm_struct___word, flags))
		flags = read_kernel_word(memory +
					 bpf_core_field_offset(struct mm_struct___word, flags));
	else if (bpf_core_field_exists(struct mm_struct___bitmap, flags))
		flags = read_kernel_word(memory +
					 bpf_core_field_offset(struct mm_struct___bitmap, flags));
	return (flags & DUMPABLE_MASK) == DUMPABLE_BY_OWNER;
}

/* The rules of ptrace, without Yama: one uid, one gid, and no capability that the user lacks. */
__noinline int owner_of_credentials(uint64_t address)
{
	if (settings.owner == NO_OWNER && !settings.tells_origins)
		return (int)NO_OWNER;
	const struct cred *cred = (const void *)address; // NOLINT(performance-no-int-to-ptr)
	uint32_t uid = BPF_CORE_READ(cred, uid.val), gid = BPF_CORE_READ(cred, gid.val);
	if (BPF_CORE_READ(cred, euid.val) != uid || BPF_CORE_READ(cred, suid.val) != uid ||
	    BPF_CORE_READ(cred, egid.val) != gid || BPF_CORE_READ(cred, sgid.val) != gid)
		return (int)NO_OWNER;
	bool is_in_own_namespace = BPF_CORE_READ(cred, user_ns, level) == 1 &&
				   BPF_CORE_READ(cred, user_ns, owner.val) == uid;
	uint64_t capabilities = read_kernel_word((const char *)cred +
						 bpf_core_field_offset(struct cred, cap_permitted));
	return (int)(capabilities && !is_in_own_namespace ? NO_OWNER : uid);
}

static __always_inline uint32_t task_owner(struct task_struct *task)
{
	return is_dumpable(task) ? owner_of_credentials((uint64_t)BPF_CORE_READ(task, real_cred))
				 : NO_OWNER;
}
