/* Go keeps a frame pointer in every function that calls, and since 1.21 in those that change
 * stacks too. A function without one would hide its caller, so the chain ends there. */
#include "stacks/runtimes/go/frame_chain.h"

#include "stacks/target/image/go_table.h"
#include "stacks/target/image/image.h"

static bool find_function(const struct frame *frame, struct go_function *function)
{
	const struct go_table *table = image_go_table(frame->image);
	return table && go_table_find(table, (struct file_address){ frame->offset }, function);
}

static bool is_linked_switch(struct rule rule)
{
	if (rule.kind == RULE_GO_FRAME_POINTER)
		return rule.cfa_offset == 16;
	return (rule.kind == RULE_GO_SYSTEM_STACK || rule.kind == RULE_GO_C_CALL) &&
	       rule.cfa_offset > 8;
}

/* Whether the frame pointer of @frame leads to its own return address. */
static bool is_link(const struct frame *frame, struct rule rule)
{
	switch (rule.kind) {
	case RULE_CFA_FROM_FP:
		return rule.cfa_offset == 16 && rule.fp_slot == -2;
	case RULE_CFA_FROM_SP:
	case RULE_GO_SCHEDULER:
	case RULE_GO_INTERRUPT:
		return rule.fp_slot && find_function(frame, &(struct go_function){ 0 });
	default:
		return is_linked_switch(rule);
	}
}

/* The chain's length where it does not pass through @fp. */
static uint32_t find_link(const struct walk *walk, uint64_t first_fp, uint64_t fp)
{
	uint32_t index = 0;
	for (uint64_t at = first_fp; at != fp; index++)
		if (index == walk->chain.count || !target_memory_word(walk->memory, at, &at))
			return walk->chain.count;
	return index;
}

/* The first link is stale where the goroutine's stack has moved since the switch. */
static bool calls(const struct walk *walk, const struct frame *caller, const struct frame *callee)
{
	struct go_function function;
	struct call call;
	if (caller->image != callee->image || !find_function(callee, &function))
		return false;
	struct code code = rule_table_code(rule_store_table(walk->rules, caller->image));
	return code_call_before(&code, caller->offset + 1, &call) &&
	       call.target == function.start.value;
}

enum walk_end go_chain_continue(const struct walk *walk, uint64_t first_fp,
				const struct cursor *cursor, struct frame *frames, uint32_t room,
				uint32_t *count)
{
	struct rule rule = walk_frame_rule(walk->rules, &frames[*count - 1]);
	if (!is_linked_switch(rule) || !cursor->fp_is_known)
		return WALK_UNREADABLE;
	uint32_t first = find_link(walk, first_fp, cursor->fp);
	for (uint32_t i = first; i < walk->chain.count; i++) {
		if (*count == room)
			return WALK_TOO_DEEP;
		struct frame *frame = &frames[*count];
		struct process_address place = { walk->chain.values[i] -
						 (rule.kind != RULE_GO_INTERRUPT) };
		if (!walk->locate(walk->locate_data, place, frame) ||
		    (i == first && !calls(walk, frame, frame - 1)))
			break;
		++*count;
		rule = walk_frame_rule(walk->rules, frame);
		if (rule.kind == RULE_ROOT)
			return WALK_REACHED_ROOT;
		if (!is_link(frame, rule))
			break;
	}
	return WALK_UNREADABLE;
}
