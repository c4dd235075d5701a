/* The host's side of the table that address_rules.h describes. */
#pragma once

#include "collectors/bpf/address_rules.h"
#include "stacks/unwind/running_code.h"

/* Uploads the rule at @cursor. Around an interrupted instruction it uploads more of what @proposal
 * covers, since the next tick will hit another. */
void address_rule_table_add(uint64_t *slots, uint64_t salt, const struct cursor *cursor,
			    const struct proposal *proposal);

/* What the kernel finds for @address. */
struct rule address_rule_table_find(const uint64_t *slots, uint64_t salt, uint64_t address);
