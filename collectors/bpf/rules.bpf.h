/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Finds the rule for an address: in the walker's cache, or in the tables that the host uploads. */
#pragma once

#include "arch/step.h"
#include "collectors/bpf/address_rules.h"
#include "collectors/bpf/maps.bpf.h"

#define MAPPING_SEARCH_STEPS 12
/* The host checks what was walked by outdated tables, so they need not be looked up each time. */
#define TABLES_KEPT_NS 20000000

static __always_inline uint64_t slot(uint32_t index)
{
	const uint64_t *value = bpf_map_lookup_elem(&rule_slots, &index);
	return value ? *value : 0;
}

union rule_slot {
	uint64_t bits;
	struct rule rule;
};

/* The searches are global functions, which the verifier checks once and alone. */
__noinline uint64_t find_rule_in_chunk(uint32_t first, uint32_t count, uint32_t offset)
{
	for (int i = 0; i < RULE_CHUNK_SHIFT && count > 1; i++, count -= count / 2) {
		union rule_slot middle = { slot(first + count / 2) };
		if (middle.rule.start <= offset)
			first += count / 2;
	}
	return slot(first);
}

/* 0, a rule of kind RULE_NONE, where the tables do not have it. */
__noinline uint64_t find_rule(uint32_t mapping, uint32_t count, uint64_t place)
{
	for (int i = 0; i < MAPPING_SEARCH_STEPS && count > 1; i++, count -= count / 2) {
		uint32_t middle = mapping + count / 2 * UPLOADED_MAPPING_SLOTS;
		if (slot(middle + UPLOADED_START) <= place)
			mapping = middle;
	}
	if (place < slot(mapping + UPLOADED_START) || place >= slot(mapping + UPLOADED_END))
		return 0;
	uint32_t directory = slot(mapping + UPLOADED_DIRECTORY);
	uint64_t offset = place + slot(mapping + UPLOADED_BIAS);
	uint64_t chunk = slot(directory + (offset >> RULE_CHUNK_SHIFT));
	return chunk ? find_rule_in_chunk(chunk, chunk >> 32, offset % RULE_CHUNK_SIZE) : 0;
}

__noinline uint64_t find_address_rule(uint64_t key)
{
	uint32_t bucket = place_bucket(key);
	for (int i = 0; i < PLACE_BUCKET_SLOTS; i += 2) {
		uint64_t rule = slot(bucket + i + 1);
		if ((slot(bucket + i) ^ rule) == key)
			return rule;
	}
	return 0;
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

static __always_inline bool have_tables(struct walker *walker, struct task_struct *task)
{
	const struct stack_record *record = &walker->record;
	return (walker->tables_pid == record->pid && walker->tables_mm == task->mm &&
		record->time - walker->tables_time < TABLES_KEPT_NS) ||
	       find_tables(walker, task);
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

	const struct uploaded_process *process = &walker->process;
	union rule_slot found = { find_rule(process->mappings, process->mapping_count, place) };
	if (found.rule.kind == RULE_NONE)
		found.bits = find_address_rule(key)
				     ?: find_address_rule(granule_of(place) ^ walker->salt);
	/* Pairs with start_epoch(): the slots may have been reused before or under the search. */
	if (found.rule.kind == RULE_NONE || process->epoch != slot(EPOCH_SLOT)) {
		walker->tables_pid = 0;
		return (struct rule){ .kind = RULE_NONE };
	}
	*cached = (struct cached_rule){ key, found.rule };
	return found.rule;
}
