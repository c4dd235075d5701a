/* A full bucket drops an entry; the host uploads it again when a stack needs it. */
#include "collectors/bpf/address_rule_table.h"

#include <glib.h>

#define UPLOADED_AROUND 192

/* 0 where no entry has @key. */
static uint32_t find_entry(const uint64_t *slots, uint64_t key)
{
	for (uint32_t at = bucket_of(key), end = at + BUCKET_SLOTS; at < end; at += 2)
		if ((slots[at] ^ slots[at + 1]) == key)
			return at;
	return 0;
}

/* The newest entry stands first, and the oldest goes. */
static void add(uint64_t *slots, uint64_t key, struct rule rule)
{
	uint32_t at = find_entry(slots, key);
	if (!at) {
		at = bucket_of(key);
		for (uint32_t i = BUCKET_SLOTS - 1; i >= 2; i--)
			__atomic_store_n(&slots[at + i], slots[at + i - 2], __ATOMIC_RELAXED);
	}
	uint64_t bits = (union rule_slot){ .rule = rule }.bits;
	__atomic_store_n(&slots[at], key ^ bits, __ATOMIC_RELAXED);
	__atomic_store_n(&slots[at + 1], bits, __ATOMIC_RELAXED);
}

struct rule address_rule_table_find(const uint64_t *slots, uint64_t salt, uint64_t address)
{
	uint32_t at =
		find_entry(slots, address ^ salt) ?: find_entry(slots, granule_of(address) ^ salt);
	return (union rule_slot){ at ? slots[at + 1] : 0 }.rule;
}

void address_rule_table_add(uint64_t *slots, uint64_t salt, const struct cursor *cursor,
			    const struct proposal *proposal)
{
	uint64_t address = cursor_address(cursor);
	if (rule_meaning(address_rule_table_find(slots, salt, address)) ==
	    rule_meaning(proposal->rule))
		return;
	if (!cursor->is_caller) {
		uint64_t start = MAX(proposal->start, address - MIN(address, UPLOADED_AROUND));
		uint64_t end = MIN(proposal->end, address + UPLOADED_AROUND);
		for (uint64_t at = start + -start % GRANULE_SIZE; at + GRANULE_SIZE <= end;
		     at += GRANULE_SIZE)
			add(slots, granule_of(at) ^ salt, proposal->rule);
	}
	if (rule_meaning(address_rule_table_find(slots, salt, address)) !=
	    rule_meaning(proposal->rule))
		add(slots, address ^ salt, proposal->rule);
}
