/* A function without a frame pointer would hide its caller, so the chain ends there. */
#include "stacks/unwind/frame_chain.h"

#include "arch/step.h"

/* Which link lies at @fp; the chain's length where it does not pass there. */
static uint32_t find_link(const struct walk *walk, uint64_t first_fp, uint64_t fp)
{
	uint32_t index = 0;
	for (uint64_t at = first_fp; at != fp; index++)
		if (index == walk->chain.count || !target_memory_word(walk->memory, at, &at))
			return walk->chain.count;
	return index;
}

/* Whether the frame pointer of @frame leads to its own return address. Only the first frame has a
 * @cursor; for the others the chain gives neither stack pointer nor frame pointer. */
static bool is_link(const struct walk *walk, const struct frame *frame, struct rule rule,
		    const struct cursor *cursor, uint64_t rich_slot)
{
	const struct rule link = frame_pointer_rule();
	if (rule.kind == RULE_RICH || rule_is_indirect(rule))
		return cursor && rich_slot == return_slot(cursor->fp + link.cfa_offset, link);
	if (rule.fp_slot != link.fp_slot)
		return false;
	if (rule.kind == RULE_CFA_FROM_SP)
		return cursor ? cursor->sp + rule.cfa_offset == cursor->fp + link.cfa_offset
			      : walk_frame_is_runtime_code(walk, frame);
	return rule.kind == RULE_CFA_FROM_FP && rule.cfa_offset == link.cfa_offset;
}

enum walk_end frame_chain_continue(const struct walk *walk, uint64_t first_fp,
				   const struct cursor *cursor, uint64_t rich_slot,
				   struct frame *frames, uint32_t room, uint32_t *count)
{
	uint32_t link = cursor->fp_is_known ? find_link(walk, first_fp, cursor->fp) : UINT32_MAX;
	/* A callback may have moved the goroutine's stack. C's frame pointers then lead into the
	 * old one, which another goroutine may have written over. */
	bool may_be_stale = false;
	for (;; link++, cursor = NULL) {
		const struct frame *callee = &frames[*count - 1];
		struct rule rule = walk_frame_rule(walk->rules, callee);
		if (rule.kind == RULE_ROOT)
			return WALK_REACHED_ROOT;
		struct frame callers[2];
		if (!rule.kind || link >= walk->chain.count ||
		    !walk_locate(walk, walk->chain.values[link] - 1, callers))
			return WALK_UNREADABLE;
		const struct runtime_unwinder *runtime =
			rule_store_runtime(walk->rules, callee->image);
		unsigned proved = is_link(walk, callee, rule, cursor, rich_slot);
		if (proved && may_be_stale && runtime->may_have_called &&
		    !runtime->may_have_called(walk_frame_code(walk, callee), callers, callee))
			return WALK_UNREADABLE;
		may_be_stale |= rule.kind == RULE_GO_C_CALL;
		if (!proved && runtime->prove_callers)
			proved = runtime->prove_callers(walk_frame_code(walk, callee), callee, rule,
							callers);
		/* A runtime's entry from C may have a second link, which holds no address. */
		if (!proved ||
		    (rule.kind == RULE_CFA_FROM_SP && !walk_frame_is_runtime_code(walk, callers) &&
		     !walk_may_return_to(walk, walk->chain.values[link])))
			return WALK_UNREADABLE;
		if (proved > room - *count)
			return WALK_TOO_DEEP;
		memcpy(frames + *count, callers, proved * sizeof(*callers));
		*count += proved;
	}
}
