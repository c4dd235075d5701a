/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The rules of code that has no CFI, which the host uploads as it proves them. BPF and the host
 * both compile this.
 *
 * They lie in a hash table at the start of the rule slots. A key is one address, or one granule of
 * addresses that share a rule. It is salted by process and stamp, so a new stamp voids them all.
 * An entry is two slots: key ^ rule, and rule. One that is half written thus matches no key. */
#pragma once

#include "stacks/unwind/rule.h"

#define GRANULE_SIZE 16
#define BUCKET_BITS 13
/* A bucket fills one cache line. */
#define BUCKET_SLOTS 8
#define FIRST_BUCKET (64 * BUCKET_SLOTS)
#define END_OF_BUCKETS (FIRST_BUCKET + (BUCKET_SLOTS << BUCKET_BITS))

union rule_slot {
	uint64_t bits;
	struct rule rule;
};

static inline uint64_t address_rule_salt(uint64_t stamp, uint64_t program)
{
	return stamp * 0xd6e8feb86659fd93ull ^ program * 0xa0761d6478bd642full;
}

/* No program has code in the upper half of the address space. */
static inline uint64_t granule_of(uint64_t address)
{
	return ~(address / GRANULE_SIZE);
}

static inline uint32_t bucket_of(uint64_t key)
{
	return FIRST_BUCKET +
	       (uint32_t)(key * 0x9e3779b97f4a7c15ull >> (64 - BUCKET_BITS)) * BUCKET_SLOTS;
}
