/* The host's side of the table that lent_places.h describes. */
#pragma once

#include "collectors/bpf/address_rules.h"
#include "stacks/unwind/running_code.h"

/* Lends the rule at @cursor. Around an interrupted instruction it lends more of what @proposal
 * covers, since the next tick will hit another. */
void place_table_add(uint64_t *slots, uint64_t salt, const struct cursor *cursor,
		     const struct proposal *proposal);

/* What the kernel finds for @place. */
struct rule place_table_find(const uint64_t *slots, uint64_t salt, uint64_t place);
