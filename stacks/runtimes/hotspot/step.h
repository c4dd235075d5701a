/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* One step from a frame in HotSpot's code cache to its caller. BPF and the host both compile this.
 *
 * The step looks the frame's address up, gives the frame, and proposes callers until the lookup of
 * one proves it. */
#pragma once

#include "stacks/runtimes/hotspot/eras.h"
#include "stacks/runtimes/hotspot/interpreted.h"

#define HOTSPOT_LONGEST_SEARCH 256
#define HOTSPOT_SEARCHED_IN_A_TURN 8

READER_INLINE bool hotspot_is_in_call_stub(struct engine_walk *walk, uint64_t address)
{
	return hotspot_layout_of(&walk->instance)->call_stub_return - address <=
	       HOTSPOT_CALL_STUB_BEFORE;
}

/* Gives the frame of any blob but the interpreter. @address is where it stands. */
PURE_READER_FUNCTION int hotspot_describe_blob(struct engine_walk *walk, uint64_t address)
{
	if (!walk)
		return 0;
	struct hotspot_state *state = hotspot_state_of(walk);
	const struct hotspot_site *own = &state->own;
	uint64_t blob = walk->cursor.ip - own->offset;
	bool is_caller = walk->cursor.is_caller;
	/* A call of the interpreter passes through a stub at the end of the caller's own nmethod.
	 */
	if (own->flags & SITE_PASSES_ON)
		return 0;
	if (hotspot_is_in_call_stub(walk, address) && (is_caller || !state->rule.base))
		state->rule = hotspot_frame_rule(HOTSPOT_FROM_FP, 2);
	if (own->kind == HOTSPOT_IN_NMETHOD) {
		bool was_caller = is_caller || address != walk->cursor.ip;
		struct engine_frame *frame = hotspot_add_frame(
			walk, was_caller ? HOTSPOT_COMPILED_CALLER : HOTSPOT_COMPILED_INNERMOST);
		frame->identity = hotspot_nmethod_identity(blob, own->compile_id);
		frame->objects[0] = blob;
		frame->objects[1] = own->object;
		frame->position = address - blob - own->code_start;
	} else if (!is_caller ||
		   (own->flags & SITE_FOLLOWS_CALL && !hotspot_is_in_call_stub(walk, address))) {
		struct engine_frame *frame = hotspot_add_frame(walk, HOTSPOT_STUB);
		frame->identity = hotspot_stub_identity(blob, own->object);
		frame->objects[0] = blob;
		frame->objects[1] = own->object;
		frame->position = own->offset - is_caller;
	}
	/* The outermost of a virtual thread's frames on the stack returns here, with the frame
	 * pointer of the frame that has mounted it. */
	if (own->kind == HOTSPOT_IN_THAW && (is_caller || !state->rule.base)) {
		hotspot_add_frame(walk, HOTSPOT_FRAMES_IN_HEAP);
		state->rule = hotspot_frame_rule(HOTSPOT_FROM_FP, 2);
	}
	return 0;
}

READER_INLINE enum engine_step hotspot_describe(struct engine_walk *walk,
						struct engine_source *source)
{
	struct hotspot_state *state = hotspot_state_of(walk);
	const struct hotspot_site *own = &state->own;
	if (hotspot_is_interpreter(own))
		return hotspot_describe_interpreted(walk, source);
	uint64_t address = walk->cursor.ip;
	if (own->flags & SITE_IS_DEOPT_HANDLER) {
		if (!engine_read_stack(source, walk->cursor.sp + own->original_pc,
				       &state->bytecode))
			return ENGINE_UNREADABLE;
		address = state->bytecode;
		if (address - (walk->cursor.ip - own->offset) - own->code_start >
		    own->code_end - own->code_start)
			return ENGINE_LOST;
	}
	hotspot_describe_blob(walk, address);
	/* Except while they call, these may have an earlier call's words in place of a frame. */
	if (own->flags & (SITE_DEOPTIMISES | SITE_HANDLES_POLL) && !walk->cursor.is_caller)
		return ENGINE_LOST;
	return ENGINE_GOES_ON;
}

/* Whether a frame can stand at the address that was looked up while its callee runs. */
READER_INLINE bool hotspot_may_return_to(const struct hotspot_site *site)
{
	if (site->flags & SITE_IS_VOID)
		return false;
	/* The interpreter pushes return addresses of its own, and so does a thaw. */
	return site->kind == HOTSPOT_IN_INTERPRETER || site->kind == HOTSPOT_IN_THAW ||
	       site->flags & (site->kind == HOTSPOT_IN_NMETHOD
				      ? SITE_FOLLOWS_CALL | SITE_IS_POLL | SITE_IS_DEOPT_HANDLER
				      : SITE_FOLLOWS_CALL);
}

/* The lookup is that of the cursor. False if no frame can stand there. */
PURE_READER_FUNCTION int hotspot_take_own(struct engine_walk *walk)
{
	if (!walk)
		return false;
	struct hotspot_state *state = hotspot_state_of(walk);
	const struct hotspot_site *site = &state->lookup.site;
	/* The JVM fills the new frames in only once all are pushed, so until then their slots hold
	 * those of earlier calls. The innermost one may go on anywhere in the interpreter. */
	bool was_unpacking = walk->steps && walk->cursor.is_caller && state->is_unpacking;
	bool is_pushed = was_unpacking &&
			 (state->own.flags & SITE_DEOPTIMISES ? hotspot_is_interpreter(site)
							      : hotspot_is_deopt_entry(walk, site));
	state->may_lack_position = was_unpacking;
	state->is_unpacking = is_pushed || site->flags & SITE_DEOPTIMISES;
	state->own = *site;
	state->rule = state->own.rule;
	state->attempt = BY_RULE;
	state->searched = state->given_sp = 0;
	return walk->cursor.is_caller ? hotspot_may_return_to(&state->own)
				      : !(state->own.flags & SITE_IS_VOID);
}

/* Sets the rule of the next attempt. False if there is none. */
PURE_READER_FUNCTION int hotspot_try_next(struct engine_walk *walk)
{
	if (!walk)
		return false;
	struct hotspot_state *state = hotspot_state_of(walk);
	const struct cursor *cursor = &walk->cursor;
	uint32_t words = state->own.frame_words;
	state->phase = HOTSPOT_PROPOSES;
	state->rule = hotspot_frame_rule(HOTSPOT_FROM_FP, 2);
	if (hotspot_is_interpreter(&state->own)) {
		/* An entry that does the work itself leaves the return address where it was. */
		uint64_t above = (state->given_sp - cursor->sp) / 8;
		state->rule = hotspot_frame_rule(HOTSPOT_FROM_SP, above % HOTSPOT_LONGEST_SEARCH);
		state->rule.fp_slot = HOTSPOT_NO_SLOT;
		bool is_first = state->attempt == BY_RULE;
		state->attempt = BY_FRAME_SIZE;
		return is_first && state->own.kind == HOTSPOT_IN_METHOD_ENTRY &&
		       above - 1 < HOTSPOT_LONGEST_SEARCH - 1;
	}
	if (state->own.kind == HOTSPOT_IN_NMETHOD || state->attempt >= BY_FRAME_SIZE ||
	    (state->attempt == BY_FRAME_POINTER && words < 2))
		state->attempt = BY_SEARCH;
	else
		state->attempt++;
	/* While a stub saves or restores registers, it has only a part of its frame. */
	if (state->attempt == BY_FRAME_SIZE &&
	    (cursor->is_caller || cursor->fp - cursor->sp >= words * 8))
		state->rule = hotspot_frame_rule(HOTSPOT_FROM_SP, words);
	return state->searched < HOTSPOT_LONGEST_SEARCH;
}

/* Sets the rule for the next word that leads into the code cache, if one comes soon. */
READER_INLINE bool hotspot_search(struct engine_walk *walk, struct engine_source *source)
{
	struct hotspot_state *state = hotspot_state_of(walk);
	for (int i = 0; i < HOTSPOT_SEARCHED_IN_A_TURN; i++) {
		uint64_t slot = walk->cursor.sp + 8 * state->searched++;
		engine_read_stack(source, slot, &state->caller.ip);
		if (!hotspot_has_code_at(hotspot_layout_of(&walk->instance), state->caller.ip))
			continue;
		state->rule = hotspot_frame_rule(HOTSPOT_FROM_SP, state->searched);
		if (walk->cursor.fp - slot < LARGEST_GUESSED_FRAME || state->searched == 1)
			state->rule.fp_slot = HOTSPOT_NO_SLOT;
		return true;
	}
	return false;
}

/* Sets the caller by the rule. */
READER_INLINE enum engine_step hotspot_propose(struct engine_walk *walk,
					       struct engine_source *source)
{
	struct hotspot_state *state = hotspot_state_of(walk);
	const struct hotspot_rule *rule = &state->rule;
	struct cursor *caller = &state->caller;
	uint64_t base = rule->base == HOTSPOT_FROM_FP ? walk->cursor.fp : walk->cursor.sp;
	if (!rule->base || base - walk->cursor.sp > LARGEST_GUESSED_FRAME ||
	    (rule->base == HOTSPOT_FROM_FP && !walk->cursor.fp_is_known))
		return ENGINE_LOST;
	*caller = walk->cursor;
	caller->is_caller = true;
	caller->sp = base + 8 * (int64_t)rule->caller_sp;
	if (rule->sp_register != HOTSPOT_NO_REGISTER && walk->has_registers)
		state->given_sp = walk->sample.registers[rule->sp_register];
	if (rule->fp_slot >= 0) {
		if (!engine_read_stack(source, base + 8 * rule->fp_slot, &caller->fp))
			return ENGINE_UNREADABLE;
		caller->fp_is_known = true;
	}
	if (rule->return_register == HOTSPOT_NO_REGISTER)
		return engine_read_stack(source, base + 8 * (int64_t)rule->return_slot, &caller->ip)
			       ? ENGINE_GOES_ON
			       : ENGINE_UNREADABLE;
	caller->ip = walk->sample.registers[rule->return_register];
	return walk->has_registers ? ENGINE_GOES_ON : ENGINE_LOST;
}

/* Whether the proposed caller can be native code, which calls only stubs. */
READER_INLINE bool hotspot_may_leave(struct engine_walk *walk)
{
	const struct hotspot_state *state = hotspot_state_of(walk);
	const struct hotspot_site *own = &state->own;
	if (own->frame_words || !may_be_address(state->caller.ip) ||
	    (own->kind != HOTSPOT_IN_STUB && own->kind != HOTSPOT_IN_ROUTINE))
		return false;
	if (state->attempt == BY_RULE)
		return state->rule.base == HOTSPOT_FROM_FP || own->flags & SITE_IS_IN_FUNCTION;
	/* Compiled code may have left the call stub's frame pointer as it was. */
	return state->attempt == BY_FRAME_POINTER &&
	       walk->cursor.fp - walk->cursor.sp < HOTSPOT_CALL_STUB_FRAME;
}

/* Whether the attempt may have gone past the caller, to a return address further up. A stub's quick
 * path builds no frame. */
READER_INLINE bool hotspot_needs_own_call(struct engine_walk *walk)
{
	const struct hotspot_state *state = hotspot_state_of(walk);
	if (state->attempt != BY_FRAME_SIZE)
		return state->attempt != BY_RULE;
	return !walk->cursor.is_caller && state->rule.base == HOTSPOT_FROM_SP &&
	       !hotspot_is_interpreter(&state->own);
}

/* Whether the proposed caller holds, whose address has been looked up. Then it moves the cursor. */
PURE_READER_FUNCTION int hotspot_accept(struct engine_walk *walk)
{
	if (!walk)
		return false;
	const struct hotspot_layout *layout = hotspot_layout_of(&walk->instance);
	struct hotspot_state *state = hotspot_state_of(walk);
	const struct hotspot_site *own = &state->own, *site = &state->lookup.site;
	struct cursor *caller = &state->caller;
	uint64_t callee = caller->ip + site->call_distance - (walk->cursor.ip - own->offset);
	/* Such a stub gives no frame, so a review can judge its code only by that of its caller. */
	if (walk->sample.is_late && own->flags & SITE_PASSES_ON &&
	    site->compile_id != own->compile_id)
		return false;
	if (!hotspot_has_code_at(layout, caller->ip)) {
		if (!hotspot_may_leave(walk))
			return false;
	} else if (!hotspot_may_return_to(site) ||
		   (hotspot_needs_own_call(walk) &&
		    (!site->call_distance || callee >= own->code_end))) {
		return false;
	} else if (site->kind == HOTSPOT_IN_INTERPRETER || site->kind == HOTSPOT_IN_THAW ||
		   caller->ip == layout->call_stub_return) {
		/* These go by their frame pointers alone. */
		if (!site->rule.base && caller->fp - caller->sp > LARGEST_GUESSED_FRAME)
			return false;
	} else if (state->given_sp - caller->sp < LARGEST_GUESSED_FRAME) {
		caller->sp = state->given_sp;
	} else if (!state->given_sp && state->rule.sp_register != HOTSPOT_NO_REGISTER) {
		return false;
	}
	walk->cursor = *caller;
	return true;
}

/* Code that the host reads may have replaced that of the sample. Only its caller shows that an
 * innermost frame is none of that. */
READER_INLINE enum engine_step hotspot_give_up(struct engine_walk *walk)
{
	if (walk->sample.is_late && !walk->cursor.is_caller)
		walk->count = 0;
	return ENGINE_LOST;
}

READER_INLINE enum engine_step hotspot_step(struct engine_walk *walk, struct engine_source *source)
{
	const struct hotspot_layout *layout = hotspot_layout_of(&walk->instance);
	struct hotspot_state *state = hotspot_state_of(walk);
	struct hotspot_lookup *lookup = &state->lookup;
	if (!walk->turn) {
		if (!hotspot_has_code_at(layout, walk->cursor.ip))
			return ENGINE_FOREIGN;
		hotspot_find_eras(walk, source);
		state->phase = HOTSPOT_FINDS_OWN;
		lookup->is_guess = false;
		if (!hotspot_knows_cursor(walk))
			hotspot_begin_lookup(walk, walk->cursor.ip, walk->cursor.is_caller);
	}
	if (state->phase == HOTSPOT_FINDS_OWN && lookup->phase == LOOKUP_DONE) {
		if (!hotspot_take_own(walk))
			return ENGINE_LOST;
		enum engine_step step = hotspot_describe(walk, source);
		if (step != ENGINE_GOES_ON)
			return step;
		state->phase = HOTSPOT_PROPOSES;
	}
	if (state->phase == HOTSPOT_PROPOSES) {
		if (state->attempt == BY_SEARCH && !hotspot_search(walk, source))
			return hotspot_try_next(walk) ? ENGINE_GOES_ON : hotspot_give_up(walk);
		enum engine_step step = hotspot_propose(walk, source);
		if (step == ENGINE_UNREADABLE && state->attempt == BY_RULE)
			return step;
		if (step != ENGINE_GOES_ON)
			return hotspot_try_next(walk) ? ENGINE_GOES_ON : hotspot_give_up(walk);
		state->phase = HOTSPOT_PROVES;
		lookup->is_guess = state->attempt != BY_RULE;
		hotspot_begin_lookup(walk, state->caller.ip, true);
	}
	if (lookup->phase != LOOKUP_DONE)
		hotspot_look_up(walk, source);
	if (state->phase != HOTSPOT_PROVES || lookup->phase != LOOKUP_DONE)
		return walk->turn < MOST_ENGINE_TURNS - 1 ? ENGINE_GOES_ON : hotspot_give_up(walk);
	if (hotspot_accept(walk))
		return ENGINE_STEPPED;
	return hotspot_try_next(walk) ? ENGINE_GOES_ON : hotspot_give_up(walk);
}
