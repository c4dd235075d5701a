/* Counts the values that each method's `this`, arguments, locals and result had. */
#pragma once

#include "analysis/profile/runtime/reading.h"

/* A slot counts this many different values one by one. */
#define MOST_VALUES_OF_A_SLOT 256

struct value_count {
	char *text;
	uint64_t count;
};

event_taker call_values_take;

/* Of struct value_slot: those of one method together, the most often called first. */
GArray *rank_value_slots(const struct profile *profile);
/* Of struct value_count, the most frequent first. It borrows from @slot. */
GArray *value_slot_rank(const struct value_slot *slot);

/* "this", "argument", "local" or "result". */
const char *value_slot_kind(const struct value_slot *slot);
