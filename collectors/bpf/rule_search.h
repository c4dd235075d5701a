/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Searches the rule slots that shared.h describes. BPF compiles this, and so does a unit test. */
#pragma once

#include "collectors/bpf/address_rules.h"
#include "collectors/bpf/shared.h"

#define MAPPING_SEARCH_STEPS 12

/* The includer defines it. 0 outside the table. */
static uint64_t slot(uint32_t index);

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
__noinline uint64_t find_rule(uint32_t mapping, uint32_t count, uint64_t address)
{
	for (int i = 0; i < MAPPING_SEARCH_STEPS && count > 1; i++, count -= count / 2) {
		uint32_t middle = mapping + count / 2 * UPLOADED_MAPPING_SLOTS;
		if (slot(middle + UPLOADED_START) <= address)
			mapping = middle;
	}
	if (address < slot(mapping + UPLOADED_START) || address >= slot(mapping + UPLOADED_END))
		return 0;
	uint32_t directory = slot(mapping + UPLOADED_DIRECTORY);
	uint64_t offset = address + slot(mapping + UPLOADED_BIAS);
	uint64_t chunk = slot(directory + (offset >> RULE_CHUNK_SHIFT));
	return chunk ? find_rule_in_chunk(chunk, chunk >> 32, offset % RULE_CHUNK_SIZE) : 0;
}

__noinline uint64_t find_address_rule(uint64_t key)
{
	uint32_t bucket = bucket_of(key);
	for (int i = 0; i < BUCKET_SLOTS; i += 2) {
		uint64_t rule = slot(bucket + i + 1);
		if ((slot(bucket + i) ^ rule) == key)
			return rule;
	}
	return 0;
}

static __always_inline struct rule search_rule(const struct uploaded_process *process,
					       uint64_t salt, uint64_t address)
{
	union rule_slot found = { find_rule(process->mappings, process->mapping_count, address) };
	if (found.rule.kind == RULE_NONE)
		found.bits = find_address_rule(address ^ salt)
				     ?: find_address_rule(granule_of(address) ^ salt);
	/* Pairs with start_epoch(): the slots may have been reused before or under the search. */
	if (found.rule.kind == RULE_NONE || process->epoch != slot(EPOCH_SLOT))
		return (struct rule){ .kind = RULE_NONE };
	return found.rule;
}
