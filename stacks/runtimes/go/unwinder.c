/* Crosses Go's changes of stack: by its records where they can be read, else by frame pointers. */
#include "stacks/runtimes/go/unwinder.h"

#include "arch/go_step.h"
#include "stacks/target/image/go_table.h"
#include "stacks/target/image/image.h"

/* Before Go 1.21 systemstack has no frame, so the frame pointer is its caller's. If that lies in
 * the stack that @g has left, the way back is at @g's saved stack pointer. */
static enum walk_end step_to_goroutine(struct cursor *cursor, struct rule rule,
				       struct target_memory *memory, uint64_t g)
{
	uint64_t sp, top, fp = cursor->fp;
	if (!cursor->fp_is_known || !target_memory_word(memory, g + GO_G_SAVED_SP, &sp) ||
	    !target_memory_word(memory, g + GO_G_STACK_TOP, &top) || !sp || fp <= sp || fp >= top)
		return WALK_UNREADABLE;
	return go_step_from(cursor, sp, rule, target_memory_word, memory);
}

static enum walk_end step(struct cursor *cursor, struct rule rule, struct target_memory *memory,
			  const struct registers *start, uint64_t *is_scheduling)
{
	struct go_thread thread = { .g = start->values[REGISTER_GO_G],
				    .thread_pointer = start->thread_pointer,
				    .is_scheduling = *is_scheduling };
	enum walk_end end = go_step(cursor, &thread, rule, target_memory_word, memory);
	if (end == WALK_UNREADABLE && rule.kind == RULE_GO_SYSTEM_STACK && rule.cfa_offset == 8)
		end = step_to_goroutine(cursor, rule, memory, thread.g);
	*is_scheduling = thread.is_scheduling;
	return end;
}

/* The call must be seen, since the frame pointer is stale if the goroutine's stack has moved. */
static unsigned prove_callers(struct code code, const struct frame *callee, struct rule rule,
			      struct frame callers[2])
{
	if (rule.kind == RULE_GO_SCHEDULER || rule.kind == RULE_GO_INTERRUPT) {
		callers[0].offset += rule.kind == RULE_GO_INTERRUPT;
		return rule.fp_slot != 0;
	}
	const struct go_table *table = image_go_table(callee->image);
	struct go_function own, called;
	struct call call;
	if (callers[0].image != callee->image ||
	    !code_call_before(&code, callers[0].offset + 1, &call) ||
	    !go_table_find(table, (struct file_address){ call.target }, &called) ||
	    !go_table_find(table, (struct file_address){ callee->offset }, &own))
		return 0;
	bool calls_own = call.target == own.start.value;
	if (rule.kind == RULE_GO_FRAME_POINTER)
		return calls_own && rule.cfa_offset == frame_pointer_rule().cfa_offset;
	bool is_switch = rule.kind == RULE_GO_SYSTEM_STACK || rule.kind == RULE_GO_C_CALL;
	if (rule.cfa_offset != function_entry_rule().cfa_offset)
		return is_switch && calls_own;
	if (!is_switch && rule.kind != RULE_CFA_FROM_SP)
		return 0;

	/* A leaf may have no frame, and before Go 1.21 those switches have none. The chain then
	 * skips their caller, which is the function that was called. */
	uint64_t behind =
		code_find_only_call(&code, call.target, called.end.value, own.start.value);
	if (!behind || !code.known_rule(code.data, behind - 1).fp_slot)
		return 0;
	callers[1] = callers[0];
	callers[0].offset = behind - 1;
	return 2;
}

static bool may_have_called(struct code code, const struct frame *caller,
			    const struct frame *callee)
{
	struct go_function own;
	struct call call;
	if (caller->image != callee->image ||
	    !go_table_find(image_go_table(callee->image), (struct file_address){ callee->offset },
			   &own))
		return true;
	if (!code_call_before(&code, caller->offset + 1, &call))
		return code.known_rule(code.data, caller->offset).kind == RULE_ROOT;
	return !call.target || call.target == own.start.value;
}

static bool may_move_under_c(struct image *image)
{
	return go_table_has_callbacks(image_go_table(image));
}

const struct runtime_unwinder *go_unwinder_of(struct image *image)
{
	static const struct runtime_unwinder go = { .find_rule = go_rule_find,
						    .step = step,
						    .prove_callers = prove_callers,
						    .may_have_called = may_have_called,
						    .may_move_under_c = may_move_under_c };
	return image_go_table(image) ? &go : NULL;
}
