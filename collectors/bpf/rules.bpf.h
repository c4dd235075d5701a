/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Finds the rule for an address: in the walker's cache, or in the tables that the host uploads. */
#pragma once

#include "arch/step.h"
#include "collectors/bpf/maps.bpf.h"
#include "collectors/bpf/rule_search.h"

/* The host checks what was walked by outdated tables, so they need not be looked up each time. */
#define TABLES_KEPT_NS 20000000

static __always_inline uint64_t slot(uint32_t index)
{
	const uint64_t *value = bpf_map_lookup_elem(&rule_slots, &index);
	return value ? *value : 0;
}

static __always_inline uint64_t program_of(struct task_struct *task)
{
	return task->group_leader->start_time + task->self_exec_id;
}

static __always_inline bool find_tables(struct walker *walker, struct task_struct *task)
{
	const struct stack_record *record = &walker->record;
	const struct uploaded_process *uploaded =
		bpf_map_lookup_elem(&uploaded_processes, &record->pid);
	walker->tables_pid = 0;
	if (!uploaded)
		return false;
	walker->process = *uploaded;
	if (walker->process.program != program_of(task))
		return false;
	walker->tables_pid = record->pid;
	walker->tables_mm = task->mm;
	walker->tables_time = record->time;
	walker->salt = address_rule_salt(walker->process.stamp, walker->process.program);
	return true;
}

static __always_inline bool tables_are_fresh(struct walker *walker, struct task_struct *task)
{
	const struct stack_record *record = &walker->record;
	return walker->tables_pid == record->pid && walker->tables_mm == task->mm &&
	       record->time - walker->tables_time < TABLES_KEPT_NS;
}

static __always_inline struct cached_rule *cache_entry(struct walker *walker, uint64_t key)
{
	return &walker->cache[key * 0x9e3779b97f4a7c15ull >> (64 - RULE_CACHE_BITS)];
}

static __always_inline struct rule rule_for(struct walker *walker, uint64_t place)
{
	if (settings.frame_pointers_only)
		return frame_pointer_rule();
	uint64_t key = place ^ walker->salt;
	struct cached_rule *cached = cache_entry(walker, key);
	if (cached->key == key)
		return cached->rule;

	struct rule rule = search_rule(&walker->process, walker->salt, place);
	if (rule.kind == RULE_NONE)
		walker->tables_pid = 0;
	else
		*cached = (struct cached_rule){ key, rule };
	return rule;
}
