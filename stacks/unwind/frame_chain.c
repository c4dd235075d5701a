/* A function without a frame pointer would hide its caller, so the chain ends there. */
#include "stacks/unwind/frame_chain.h"

#include "arch/step.h"
#include "stacks/target/image/image.h"

/* Each takes a pass over its function's instructions. */
#define MOST_MEASURED_FRAMES 8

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

/* A thread's first function may be no link. The sizes of the @count @frames, the first of which has
 * @fp, tell where the last one's return address lay. If the root's lies there now, it did so at the
 * sample, since a stack has only one such place and keeps it. */
static bool find_root(const struct walk *walk, uint64_t fp, const struct frame *frames,
		      uint32_t count, struct frame *root)
{
	const struct rule link = frame_pointer_rule();
	struct rule last = walk_frame_rule(walk->rules, &frames[count - 1]);
	if (!walk->later_memory || count < 2 || count > MOST_MEASURED_FRAMES ||
	    last.kind != RULE_CFA_FROM_SP)
		return false;
	for (const struct frame *frame = frames + 1; frame < frames + count - 1; frame++) {
		struct code code = walk_frame_code(walk, frame);
		const struct range *entry =
			image_unwind_entry(frame->image, (struct file_address){ frame->offset });
		uint32_t size;
		if (!entry || !code_frame_size(&code, entry->start, entry->start + entry->size,
					       frame->offset, &size))
			return false;
		fp += link.cfa_offset + size;
	}
	uint64_t ip, slot = return_slot(fp + link.cfa_offset + last.cfa_offset, last);
	return target_memory_word(walk->later_memory, slot, &ip) &&
	       walk_locate(walk, ip - 1, root) &&
	       walk_frame_rule(walk->rules, root).kind == RULE_ROOT && walk_may_return_to(walk, ip);
}

static enum walk_end follow_chain(const struct walk *walk, uint64_t first_fp,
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
		if (proved && may_be_stale && walk->doubted && runtime->may_move_under_c &&
		    runtime->may_move_under_c(callee->image))
			walk->doubted(walk->locate_data, callee);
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

enum walk_end frame_chain_continue(const struct walk *walk, uint64_t first_fp,
				   const struct cursor *cursor, uint64_t rich_slot,
				   struct frame *frames, uint32_t room, uint32_t *count)
{
	uint32_t first = *count - 1;
	enum walk_end end = follow_chain(walk, first_fp, cursor, rich_slot, frames, room, count);
	if (end != WALK_UNREADABLE || *count == room ||
	    !find_root(walk, cursor->fp, frames + first, *count - first, frames + *count))
		return end;
	++*count;
	return WALK_REACHED_ROOT;
}
