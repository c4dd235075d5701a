/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Gives the frame of an interpreted Java method. BPF and the host both compile this. */
#pragma once

#include "stacks/runtimes/hotspot/state.h"

READER_INLINE uint64_t hotspot_method_key(struct engine_walk *walk)
{
	struct hotspot_state *state = hotspot_state_of(walk);
	return identity_mix(identity_mix(walk->salt, state->method), state->class_era);
}

PURE_READER_FUNCTION int hotspot_recall_method(struct engine_walk *walk)
{
	if (!walk)
		return false;
	struct hotspot_state *state = hotspot_state_of(walk);
	struct hotspot_known_method *known = &state->known;
	uint64_t slot = hotspot_slot(identity_mix(walk->salt, state->method), HOTSPOT_METHODS);
	*known = hotspot_cache_of(walk)->methods[slot];
	return state->class_era &&
	       known->seal == hotspot_seal(hotspot_method_key(walk), known, sizeof(*known)) &&
	       (!state->pool_cache || state->pool_cache == known->facts.pool_cache);
}

PURE_READER_FUNCTION int hotspot_keep_method(struct engine_walk *walk)
{
	if (!walk)
		return 0;
	struct hotspot_state *state = hotspot_state_of(walk);
	struct hotspot_known_method *known = &state->known;
	uint64_t slot = hotspot_slot(identity_mix(walk->salt, state->method), HOTSPOT_METHODS);
	known->seal = hotspot_seal(hotspot_method_key(walk), known, sizeof(*known));
	hotspot_cache_of(walk)->methods[slot] = *known;
	return 0;
}

/* A frame that is not @is_known, or not filled in yet, is given with no Method, so that it shows as
 * missing. */
PURE_READER_FUNCTION int hotspot_describe_method(struct engine_walk *walk, int is_known)
{
	if (!walk)
		return 0;
	struct hotspot_state *state = hotspot_state_of(walk);
	const struct hotspot_method *method = &state->known.facts;
	struct engine_frame *frame = hotspot_add_frame(walk, HOTSPOT_INTERPRETED);
	frame->position = HOTSPOT_NO_POSITION;
	if (!is_known || state->is_unpacking ||
	    (state->pool_cache && state->pool_cache != method->pool_cache))
		return 0;
	frame->identity = method->identity;
	frame->objects[0] = state->method;
	if (state->own.kind == HOTSPOT_IN_INTERPRETER && state->own.rule.base) {
		frame->position = HOTSPOT_AFTER_RETURN;
		return 0;
	}
	if (state->may_lack_position)
		return 0;
	/* The slot is up to date only while the register serves for something else. */
	uint64_t live = walk->sample.registers[HOTSPOT_BYTECODE_REGISTER] - method->bytecodes;
	uint64_t saved = state->bytecode - method->bytecodes;
	if (walk->has_registers && state->bytecode && live < method->code_size)
		frame->position = live;
	else if ((walk->has_registers || walk->cursor.is_caller) && saved < method->code_size)
		frame->position = saved;
	return 0;
}

READER_INLINE bool hotspot_is_deopt_entry(struct engine_walk *walk, const struct hotspot_site *site)
{
	const struct hotspot_layout *layout = hotspot_layout_of(&walk->instance);
	return site->kind == HOTSPOT_IN_INTERPRETER &&
	       site->offset - layout->deopt_entries_start < layout->deopt_entries_size;
}

/* While the interpreter builds a frame, registers hold what it has not pushed yet. */
PURE_READER_FUNCTION int hotspot_complete_slots(struct engine_walk *walk, uint64_t pushed)
{
	if (!walk)
		return 0;
	struct hotspot_state *state = hotspot_state_of(walk);
	state->pool_cache = state->bytecode = 0;
	if (pushed < HOTSPOT_METHOD_SLOT)
		state->method =
			walk->has_registers ? walk->sample.registers[HOTSPOT_METHOD_REGISTER] : 0;
	if (pushed < HOTSPOT_CALLER_SP_SLOT)
		state->given_sp = walk->has_registers
					  ? walk->sample.registers[HOTSPOT_CALLER_SP_REGISTER]
					  : 0;
	return 0;
}

READER_INLINE enum engine_step hotspot_give_interpreter(struct engine_walk *walk)
{
	hotspot_add_frame(walk, HOTSPOT_INTERPRETER);
	return ENGINE_GOES_ON;
}

/* For a method that has returned, while its caller has not gone on yet. */
PURE_READER_FUNCTION uint64_t hotspot_find_removed_frame(struct engine_walk *walk)
{
	return walk && walk->has_registers
		       ? hotspot_removed_frame(&hotspot_state_of(walk)->rule, walk->cursor.sp)
		       : 0;
}

/* Whether the slots that have been read are those of the frame that was removed. */
PURE_READER_FUNCTION int hotspot_has_removed_frame(struct engine_walk *walk)
{
	if (!walk)
		return false;
	struct hotspot_state *state = hotspot_state_of(walk);
	uint64_t saved_sp = state->given_sp;
	state->given_sp = 0;
	return state->pool_cache && saved_sp == walk->sample.registers[state->rule.sp_register];
}

READER_INLINE enum engine_step hotspot_describe_interpreted(struct engine_walk *walk,
							    struct engine_source *source)
{
	const struct hotspot_layout *layout = hotspot_layout_of(&walk->instance);
	struct hotspot_state *state = hotspot_state_of(walk);
	const struct cursor *cursor = &walk->cursor;
	uint64_t pushed = 0, lacking = !layout->has_mirror_slot;
	if (state->own.kind == HOTSPOT_IN_INTERPRETER) {
		uint64_t fp = cursor->fp;
		if (state->rule.base) {
			fp = hotspot_find_removed_frame(walk);
			if (!fp)
				return hotspot_give_interpreter(walk);
		} else if (!cursor->fp_is_known || fp - cursor->sp > LARGEST_GUESSED_FRAME) {
			return ENGINE_LOST;
		} else {
			state->rule = hotspot_frame_rule(HOTSPOT_FROM_FP, 2);
		}
		pushed = (fp - cursor->sp) / 8;
		/* A walk that the host takes over may not have seen the stub that deoptimises. That
		 * clears this slot, and the JVM sets it after the Method. */
		if (cursor->is_caller && hotspot_is_deopt_entry(walk, &state->own)) {
			engine_read_stack(source, fp - 8 * HOTSPOT_LAST_SP_SLOT, &state->method);
			state->is_unpacking |= !state->method;
		}
		engine_read_stack(source, fp - 8 * (HOTSPOT_BYTECODE_SLOT - lacking),
				  &state->bytecode);
		engine_read_stack(source, fp - 8 * (HOTSPOT_POOL_CACHE_SLOT - lacking),
				  &state->pool_cache);
		engine_read_stack(source, fp - 8 * HOTSPOT_METHOD_SLOT, &state->method);
		bool is_read = engine_read_stack(source, fp - 8 * HOTSPOT_CALLER_SP_SLOT,
						 &state->given_sp);
		if (state->own.rule.base) {
			/* A copy of the stack has nothing below its pointer. */
			if (!hotspot_has_removed_frame(walk))
				return hotspot_give_interpreter(walk);
			pushed = HOTSPOT_FIXED_SLOTS;
		} else if (!is_read && pushed) {
			return ENGINE_UNREADABLE;
		}
	}
	if (pushed < HOTSPOT_FIXED_SLOTS - lacking) {
		hotspot_complete_slots(walk, pushed);
		/* An entry that does the work itself keeps its Method nowhere while it calls. */
		if (!state->method)
			return hotspot_give_interpreter(walk);
	}
	bool is_known = hotspot_recall_method(walk);
	if (!is_known && hotspot_read_method(layout, source, state->method, &state->known.facts)) {
		hotspot_keep_method(walk);
		is_known = true;
	}
	hotspot_describe_method(walk, is_known);
	return ENGINE_GOES_ON;
}
