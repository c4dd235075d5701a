/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Decides whose stack is read, and names tasks as profd's pid namespace does. */
#pragma once

#include "collectors/bpf/owner.bpf.h"

#define DEEPEST_NESTING 32

/* 0 for a task that profd's namespace cannot see. */
__noinline int number_in_namespace(uint64_t address)
{
	if (!settings.pid_namespace)
		return 0;
	const struct pid *pid = (const void *)address; // NOLINT(performance-no-int-to-ptr)
	unsigned level = BPF_CORE_READ(pid, level);
	uint64_t numbers = address + bpf_core_field_offset(struct pid, numbers);
	for (unsigned i = 1; i <= DEEPEST_NESTING && i <= level; i++) {
		uint64_t at = numbers + (uint64_t)i * bpf_core_type_size(struct upid);
		const struct upid *number = (const void *)at; // NOLINT(performance-no-int-to-ptr)
		if (BPF_CORE_READ(number, ns, ns.inum) == settings.pid_namespace)
			return BPF_CORE_READ(number, nr);
	}
	return 0;
}

static __always_inline uint32_t task_tid(struct task_struct *task)
{
	if (!settings.pid_namespace)
		return task->pid;
	return number_in_namespace((uint64_t)BPF_CORE_READ(task, thread_pid));
}

static __always_inline uint32_t task_pid(struct task_struct *task)
{
	if (!settings.pid_namespace)
		return task->tgid;
	return number_in_namespace((uint64_t)BPF_CORE_READ(task, group_leader, thread_pid));
}

static __always_inline bool is_in_cgroup(struct task_struct *task)
{
	struct cgroup_subsys_state *group = &task->cgroups->dfl_cgrp->self;
	for (int i = 0; i < DEEPEST_NESTING && group; i++, group = group->parent)
		if (group->cgroup->kn->id == settings.cgroup_id)
			return true;
	return false;
}

static __always_inline uint64_t *target_word(uint32_t pid)
{
	uint32_t index = pid / 64;
	return bpf_map_lookup_elem(&targets, &index);
}

static __always_inline bool is_in_scope(struct task_struct *task, uint32_t pid)
{
	if (!pid)
		return false;
	if (settings.filter == FILTER_BY_CGROUP)
		return is_in_cgroup(task);
	if (settings.filter == FILTER_NOTHING)
		return true;
	const uint64_t *word = target_word(pid);
	return word && *word >> pid % 64 & 1;
}

/* The owner is judged at each sample, so no exec, setuid() or reused pid comes in between. */
static __always_inline bool is_target(struct task_struct *task, uint32_t pid)
{
	return is_in_scope(task, pid) &&
	       (settings.owner == NO_OWNER || task_owner(task) == settings.owner);
}

/* Each new process sets or clears its own bit, so a reused pid needs no hook at exit. */
static __always_inline void inherit_target(struct task_struct *parent, struct task_struct *child)
{
	if (child->pid != child->tgid)
		return;
	uint32_t pid = task_pid(child);
	uint64_t *word = target_word(pid), bit = 1ull << pid % 64;
	if (!word)
		return;
	if (is_in_scope(parent, task_pid(parent)))
		__sync_fetch_and_or(word, bit);
	else if (*word & bit)
		__sync_fetch_and_and(word, ~bit);
}
