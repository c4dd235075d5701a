/* Picks a way to the caller for each frame: its CFI, its instructions, else its frame pointer. */
#include "stacks/unwind/walk.h"

#include <stdlib.h>

#include "arch/step.h"
#include "stacks/target/image/image.h"
#include "stacks/unwind/bottom.h"
#include "stacks/unwind/cfi.h"
#include "stacks/unwind/frame_chain.h"

struct walker {
	const struct walk *walk;
	struct cursor cursor;
	const struct registers *start;
	uint64_t runtime_state;
	/* Where the last step by CFI has looked for the return address. */
	uint64_t cfi_slot;
	/* All registers of the cursor's frame, for as long as they are followed; else none. */
	struct registers registers;
	/* Following all registers is slow, so it is done only after a rule has asked for one. */
	bool follows_all_registers, missed_register;
};

bool walk_frame_has_code(const struct frame *frame)
{
	return frame->image && !image_facts(frame->image)->problem;
}

struct code walk_frame_code(const struct walk *walk, const struct frame *frame)
{
	return rule_table_code(rule_store_table(walk->rules, frame->image));
}

bool walk_frame_is_runtime_code(const struct walk *walk, const struct frame *frame)
{
	if (!walk_frame_has_code(frame))
		return false;
	const struct runtime_unwinder *runtime = rule_store_runtime(walk->rules, frame->image);
	struct file_address address = { frame->offset };
	return runtime->find_rule &&
	       runtime->find_rule(frame->image, address, &(struct rule){ 0 }, &address);
}

struct rule walk_frame_rule(struct rule_store *rules, const struct frame *frame)
{
	if (!walk_frame_has_code(frame))
		return (struct rule){ .kind = RULE_NONE };
	return rule_table_find(rule_store_table(rules, frame->image),
			       (struct file_address){ frame->offset });
}

bool walk_locate(const struct walk *walk, uint64_t address, struct frame *frame)
{
	return walk->locate(walk->locate_data, (struct process_address){ address }, frame);
}

bool walk_may_return_to(const struct walk *walk, uint64_t ip)
{
	struct frame frame;
	if (!walk_locate(walk, ip - 1, &frame))
		return false;
	if (!walk_frame_has_code(&frame))
		return walk->running_code->may_return_to(walk->locate_data, ip);
	struct code code = walk_frame_code(walk, &frame);
	struct call call;
	return code_call_before(&code, frame.offset + 1, &call) ||
	       code_returns_from_signal(&code, frame.offset + 1) ||
	       walk_frame_rule(walk->rules, &frame).kind == RULE_ROOT;
}

static enum walk_end step_plainly(struct walker *walker, struct rule rule)
{
	enum walk_end end =
		step_by_rule(&walker->cursor, rule, target_memory_word, walker->walk->memory);
	if (!end)
		walker->registers.known = 0;
	return end;
}

/* For a rule that is no more than likely: takes the step only where it ends behind a call. */
static enum walk_end step_checked(struct walker *walker, struct cursor from, struct rule rule)
{
	enum walk_end end = step_by_rule(&from, rule, target_memory_word, walker->walk->memory);
	if (end)
		return end == WALK_NO_MAPPING ? WALK_NO_RULE : end;
	if (!walk_may_return_to(walker->walk, from.ip))
		return WALK_NO_RULE;
	walker->cursor = from;
	walker->registers.known = 0;
	return WALK_GOES_ON;
}

static bool may_be_without_frame(const struct walker *walker)
{
	for (unsigned nth = 0;; nth++) {
		uint64_t ip;
		enum walk_end end = read_frameless_return(&walker->cursor, nth, target_memory_word,
							  walker->walk->memory, &ip);
		if (end || walk_may_return_to(walker->walk, ip))
			return end != WALK_NO_RULE;
	}
}

static enum walk_end step_by_proposals(struct walker *walker, bool has_file)
{
	const struct running_code *code = walker->walk->running_code;
	void *data = walker->walk->locate_data;
	const struct cursor from = walker->cursor;
	enum walk_end first_end = WALK_GOES_ON;
	struct proposal proposal;
	for (unsigned turn = 0; code->propose(data, &from, has_file, &turn, &proposal);) {
		if (proposal.may_lack_frame && may_be_without_frame(walker))
			continue;
		enum walk_end end = proposal.is_certain ? step_plainly(walker, proposal.rule)
							: step_checked(walker, from, proposal.rule);
		if (!end) {
			code->confirm(data, &from, &proposal);
			return WALK_GOES_ON;
		}
		/* The truth may lie past the copy, and then a bolder rule could only mislead. */
		if (end == WALK_UNREADABLE && !first_end)
			return end;
		first_end = first_end ?: end;
	}
	return first_end ?: WALK_NO_RULE;
}

static enum walk_end step_by_cfi(struct walker *walker, const struct frame *frame)
{
	Dwarf_Frame *row = cfi_find_row(frame->image, (struct file_address){ frame->offset });
	if (!row)
		return WALK_NO_RULE;
	struct registers registers = walker->registers;
	cursor_to_registers(&walker->cursor, &registers);

	bool is_signal;
	dwarf_frame_info(row, NULL, NULL, &is_signal);
	enum walk_end end = cfi_step(row, &registers, walker->walk->memory, &walker->cfi_slot);
	free(row);
	walker->missed_register |= end == WALK_NO_REGISTER;
	if (!end) {
		walker->cursor = cursor_from_registers(&registers, !is_signal);
		walker->registers = registers;
	}
	return end;
}

/* OpenSSL's SHA-2 keeps the way to its caller just below the stack pointer, where perf copies
 * nothing. Its prologue has left another in the realigned frame, whose address can be worked out.
 * That one is taken if the prologue, run from there, gives this very frame. */
static bool step_from_realigned_frame(struct walker *walker, const struct frame *frame)
{
	struct code code = walk_frame_code(walker->walk, frame);
	const struct range *entry =
		image_unwind_entry(frame->image, (struct file_address){ frame->offset });
	struct realignment prologue;
	if (!entry || !code_find_realignment(&code, entry->start, &prologue))
		return false;
	walker->cursor.sp += (-prologue.below - walker->cursor.sp) & ~prologue.mask;
	uint64_t aligned = walker->cursor.sp + prologue.below;
	return !step_by_cfi(walker, &(struct frame){ frame->image, .offset = prologue.end }) &&
	       ((walker->cursor.sp - prologue.above) & prologue.mask) == aligned;
}

/* Assembly may keep its CFA in a register that any call is free to change, and call only helpers
 * that spare it. So a step by registers that have come through a callee must end behind a call. */
static enum walk_end step_by_rich_cfi(struct walker *walker, const struct frame *frame)
{
	const struct walker before = *walker;
	enum walk_end end = step_by_cfi(walker, frame);
	if (end == WALK_UNREADABLE && !before.cursor.is_caller) {
		struct walker trial = before;
		if (!step_from_realigned_frame(&trial, frame) ||
		    !walk_may_return_to(walker->walk, trial.cursor.ip))
			return end;
		*walker = trial;
		return WALK_GOES_ON;
	}
	if (end || !before.cursor.is_caller || !before.registers.known ||
	    !walker->cursor.is_caller || walk_may_return_to(walker->walk, walker->cursor.ip))
		return end;
	*walker = before;
	return WALK_NO_REGISTER;
}

/* procfs gives a blocked thread's sp and ip alone, so its frame pointer must be worked out. */
static enum walk_end step_without_fp(struct walker *walker, const struct frame *frame,
				     struct rule rule)
{
	struct code code = walk_frame_code(walker->walk, frame);
	const struct range *entry =
		image_unwind_entry(frame->image, (struct file_address){ frame->offset });
	uint32_t size;
	if (!entry ||
	    !code_frame_size(&code, entry->start, entry->start + entry->size, frame->offset, &size))
		return WALK_NO_REGISTER;
	struct cursor from = walker->cursor;
	from.fp = from.sp + size;
	from.fp_is_known = true;
	return step_checked(walker, from, rule) ? WALK_NO_REGISTER : WALK_GOES_ON;
}

/* For a rule that the function's own instructions give. */
static enum walk_end step_by_derived(struct walker *walker, const struct frame *frame,
				     struct rule rule)
{
	struct cursor from = walker->cursor;
	if (step_by_rule(&from, rule, target_memory_word, walker->walk->memory) ==
		    WALK_NO_MAPPING &&
	    bottom_is_first_function(walker->walk, &walker->cursor, frame, rule))
		return WALK_REACHED_ROOT;
	return step_checked(walker, walker->cursor, rule);
}

static bool leads_to_call_of(const struct walker *walker, const struct frame *frame,
			     struct entry_rule found)
{
	struct cursor cursor = walker->cursor;
	struct frame caller;
	if (step_by_rule(&cursor, found.rule, target_memory_word, walker->walk->memory) ||
	    !walk_locate(walker->walk, cursor.ip - 1, &caller) || caller.image != frame->image)
		return false;
	struct code code = walk_frame_code(walker->walk, frame);
	struct call call;
	return code_call_before(&code, caller.offset + 1, &call) &&
	       call.target == found.doubted_start;
}

/* For a function that never returns, as the outermost ones often are. */
static enum walk_end step_by_function_start(struct walker *walker, const struct frame *frame,
					    uint64_t address)
{
	struct entry_rule found =
		rule_table_by_function_start(rule_store_table(walker->walk->rules, frame->image),
					     (struct file_address){ address }, walker->cursor.sp);
	if (!found.rule.kind || (found.doubted_start && !leads_to_call_of(walker, frame, found)))
		return WALK_NO_RULE;
	return step_by_derived(walker, frame, found.rule);
}

static enum walk_end step_without_cfi(struct walker *walker, const struct frame *frame)
{
	struct code code = walk_frame_code(walker->walk, frame);
	uint64_t ip = frame->offset + walker->cursor.is_caller;
	if (code_returns_from_signal(&code, ip))
		return step_plainly(walker, (struct rule){ .kind = RULE_SIGNAL });
	/* A system call that is its function's last instruction leaves ip just past the function.
	 */
	unsigned size = code_system_call_before(&code, ip);
	struct rule last = size ? code.known_rule(code.data, ip - size) : (struct rule){ 0 };
	if (last.kind)
		return step_plainly(walker, last);
	if (!step_by_proposals(walker, true))
		return WALK_GOES_ON;

	/* From a caller's call, not from behind it: the search knows that it may never return. */
	struct call call;
	if (walker->cursor.is_caller && code_call_before(&code, ip, &call))
		ip = call.address;
	struct derived_rule derived = code_rule_from_epilogue(&code, ip);
	/* clone() returns 0 in the new thread. */
	if (derived.may_be_root && !walker->cursor.is_caller &&
	    register_is_known(&walker->registers, REGISTER_RESULT) &&
	    walker->registers.values[REGISTER_RESULT] == 0)
		return WALK_REACHED_ROOT;
	enum walk_end end = derived.rule.kind ? step_by_derived(walker, frame, derived.rule)
					      : step_by_function_start(walker, frame, ip);
	if (end == WALK_GOES_ON || end == WALK_REACHED_ROOT)
		return end;
	end = step_checked(walker, walker->cursor, frame_pointer_rule());
	if (!end && walker->walk->guessed)
		walker->walk->guessed(walker->walk->locate_data, frame);
	return end;
}

static enum walk_end step(struct walker *walker, const struct frame *frame, struct rule rule)
{
	if (rule_is_for_runtime(rule)) {
		walker->registers.known = 0;
		return rule_store_runtime(walker->walk->rules, frame->image)
			->step(&walker->cursor, rule, walker->walk->memory, walker->start,
			       &walker->runtime_state);
	}
	switch (rule.kind) {
	case RULE_NONE:
		return walk_frame_has_code(frame) ? step_without_cfi(walker, frame)
						  : step_by_proposals(walker, false);
	case RULE_RICH:
		return step_by_rich_cfi(walker, frame);
	case RULE_ROOT:
		return WALK_REACHED_ROOT;
	}
	if (rule.kind == RULE_CFA_FROM_FP && !walker->cursor.fp_is_known)
		return step_without_fp(walker, frame, rule);
	if (walker->follows_all_registers && !step_by_cfi(walker, frame)) {
		walker->cursor.is_caller = rule.kind != RULE_SIGNAL;
		return WALK_GOES_ON;
	}
	enum walk_end end = step_plainly(walker, rule);
	if (end == WALK_UNREADABLE && rule_is_indirect(rule))
		return step_by_rich_cfi(walker, frame);
	return end == WALK_NO_MAPPING &&
			       bottom_is_first_function(walker->walk, &walker->cursor, frame, rule)
		       ? WALK_REACHED_ROOT
		       : end;
}

/* A return address that was planted is looked up in what lies before it: padding, which has no rule
 * and must not be guessed at, or the end of another function, whose rule leads nowhere. */
static enum walk_end step_unless_planted(struct walker *walker, struct frame *frame,
					 struct rule rule)
{
	enum walk_end end = rule.kind ? step(walker, frame, rule) : WALK_NO_RULE;
	if (end == WALK_GOES_ON || end == WALK_REACHED_ROOT)
		return end;
	if (rule.kind <= RULE_CFA_FROM_FP &&
	    bottom_is_planted_caller(walker->walk, &walker->cursor, frame)) {
		frame->offset++;
		return WALK_REACHED_ROOT;
	}
	return rule.kind ? end : step(walker, frame, rule);
}

static enum walk_end walk_once(struct walker *walker, struct frame *frames, uint32_t room,
			       uint32_t *count)
{
	const struct walk *walk = walker->walk;
	bool has_taken_own_steps = false;
	for (*count = 0; *count < room;) {
		struct frame *frame = &frames[*count];
		struct own_steps own = { &walker->cursor, !*count, frame, .room = room - *count };
		/* Steps that give no frame could else go round for ever. */
		has_taken_own_steps = !has_taken_own_steps && walk->running_code->step &&
				      walk->running_code->step(walk->locate_data, &own);
		if (has_taken_own_steps) {
			*count += own.count;
			walker->registers.known = 0;
			if (own.end)
				return own.end;
			has_taken_own_steps = !own.count;
			continue;
		}
		if (!walk_locate(walker->walk, cursor_address(&walker->cursor), frame))
			return WALK_NO_MAPPING;
		frame->sp = (uint32_t)walker->cursor.sp;
		++*count;

		bool is_caller = walker->cursor.is_caller;
		struct rule rule = walk_frame_rule(walk->rules, frame);
		enum walk_end end = walk->frame_pointers_only && rule.kind != RULE_ROOT
					    ? step_plainly(walker, frame_pointer_rule())
					    : step_unless_planted(walker, frame, rule);
		/* Nothing has called a signal trampoline. */
		frame->offset += is_caller && rule.kind == RULE_SIGNAL;
		if (end)
			return end;
	}
	return WALK_TOO_DEEP;
}

/* A thread in a system call stands behind it, and behind an exit may lie the next function. */
static void go_back_to_exit(struct walker *walker)
{
	struct frame frame;
	if (walker->cursor.is_caller || !registers_follow_system_call(&walker->registers) ||
	    !walk_locate(walker->walk, walker->cursor.ip - 1, &frame) ||
	    !walk_frame_has_code(&frame))
		return;
	struct code code = walk_frame_code(walker->walk, &frame);
	walker->cursor.ip -= code_exit_before(&code, frame.offset + 1);
}

/* A call through a bad pointer has left its return address, and done nothing else. */
static enum walk_end walk_from_nowhere(const struct walk *walk, struct walker *walker,
				       struct frame *frames, uint32_t room, uint32_t *count)
{
	frames[0] = (struct frame){ .kind = FRAME_NATIVE,
				    .offset = walker->cursor.ip,
				    .sp = (uint32_t)walker->cursor.sp };
	*count = 0;
	enum walk_end end = WALK_NO_MAPPING;
	struct registers registers = walker->registers;
	if (!step_checked(walker, walker->cursor, function_entry_rule())) {
		struct walk rest = *walk;
		rest.starts_at_caller = true;
		cursor_to_registers(&walker->cursor, &registers);
		end = walk_stack(&rest, &registers, frames + 1, room - 1, count);
	}
	++*count;
	return end;
}

enum walk_end walk_stack(const struct walk *walk, const struct registers *start,
			 struct frame *frames, uint32_t room, uint32_t *count)
{
	struct walker first = {
		.walk = walk,
		.cursor = cursor_from_registers(start, walk->starts_at_caller),
		.start = start,
		.registers = *start,
	};
	if (walk->has_crashed && room && !walk_locate(walk, cursor_address(&first.cursor), frames))
		return walk_from_nowhere(walk, &first, frames, room, count);
	go_back_to_exit(&first);
	struct walker walker = first;
	enum walk_end end = walk_once(&walker, frames, room, count);
	if (end == WALK_NO_REGISTER && walker.missed_register) {
		walker = first;
		walker.follows_all_registers = true;
		end = walk_once(&walker, frames, room, count);
	}
	if (end != WALK_UNREADABLE || !*count || !walk->chain.count || walk->frame_pointers_only)
		return end;
	return frame_chain_continue(walk, first.cursor.fp, &walker.cursor, walker.cfi_slot, frames,
				    room, count);
}
