/* Unwind rules for a function that has no CFI, read from its prologue on. */
#pragma once

#include "stacks/unwind/code_rule.h"

/* Following a function takes 12 bytes for each of its own. */
#define LARGEST_FOLLOWED_FUNCTION (256u << 10)

/* Holds from its offset to the next one's. */
struct rule_span {
	uint32_t offset;
	struct rule rule;
};

/* One block, for g_free(). */
struct function_rules {
	/* What holds where the function first calls another; the likeliest rule for the rest. */
	struct rule body;
	uint32_t size, count;
	/* The first starts at 0. Code that only an exception leads to may have RULE_NONE. */
	struct rule_span spans[];
};

/* Follows every path from the first of @bytes. With @calls_have_frames, the function is one of a
 * runtime in which the frame pointer is set whenever a call returns, if need be by the callee. */
struct function_rules *function_rules_derive(const uint8_t *bytes, uint32_t size,
					     bool calls_have_frames);

/* The rule at @offset, which holds from @start to @end. */
struct rule function_rules_find(const struct function_rules *rules, uint32_t offset,
				uint32_t *start, uint32_t *end);

/* For code whose bounds are unknown: the rule at @address by the nearest prologue before it. */
struct rule code_rule_from_nearest_prologue(const struct code *code, uint64_t address);
