/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* One step through V8's code. All of it keeps the frame pointer, so what is left to find is whether
 * the innermost code has a frame, and whose each frame is. BPF and the host both compile this. */
#pragma once

#include "stacks/runtimes/v8/match.h"

#define V8_LARGEST_FRAME (16u << 20)

#define V8_DEOPTIMIZER_WORDS 24
#define V8_DEOPTIMIZER_CLOSURE 1

#define V8_INSTRUCTIONS_OF_A_TURN 12
/* Code without a file builds its frame first, and leaves it last. */
#define V8_TURNS_IN_BUILTIN 16
#define V8_TURNS_ELSEWHERE 3

/* For another function to take over both a closure's address and an instruction's, a full
 * collection and a compilation must come between, and those take longer than this. */
#define V8_RECENT_NANOSECONDS 2500000
/* Its objects may move, so a frame that stays is still read anew after 2^26 ns. */
#define V8_RECENT_TIME_BITS 26

/* Apart, these are verified once each. Linux 6.1 has stack for only three calls below a step. */
PURE_READER_FUNCTION int v8_trace_opcode(struct engine_walk *walk)
{
	if (walk)
		v8_decode_opcode(&v8_state(walk)->trace);
	return 0;
}

PURE_READER_FUNCTION int v8_trace_operands(struct engine_walk *walk)
{
	if (walk)
		v8_decode_operands(&v8_state(walk)->trace,
				   v8_layout_of(&walk->instance)->opcode_shapes);
	return 0;
}

PURE_READER_FUNCTION int v8_trace_instruction(struct engine_walk *walk)
{
	return walk ? v8_run_instruction(&v8_state(walk)->trace) : V8_UNDECIDED;
}

/* As far as the bytes that have been read go. */
PURE_READER_FUNCTION int v8_trace_some(struct engine_walk *walk)
{
	if (!walk)
		return V8_UNDECIDED;
	const struct v8_trace *trace = &v8_state(walk)->trace;
	for (int i = 0; i < V8_INSTRUCTIONS_OF_A_TURN; i++) {
		if (trace->path.ip - trace->bytes_address > V8_TRACE_BYTES - V8_LONGEST_INSTRUCTION)
			break;
		v8_trace_opcode(walk);
		v8_trace_operands(walk);
		int verdict = v8_trace_instruction(walk);
		if (verdict != V8_TRACE_GOES_ON)
			return verdict;
	}
	return walk->turn + 1 < (walk->file_address ? V8_TURNS_IN_BUILTIN : V8_TURNS_ELSEWHERE)
		       ? V8_TRACE_GOES_ON
		       : V8_UNDECIDED;
}

static inline enum v8_stage v8_take_caller(struct engine_walk *walk)
{
	v8_state(walk)->step.takes_caller = true;
	v8_give_native(walk);
	return V8_READ_FRAME;
}

READER_INLINE enum v8_stage v8_stage_trace(struct engine_walk *walk, struct engine_source *source)
{
	struct v8_state *state = v8_state(walk);
	struct v8_trace *trace = &state->trace;
	uint64_t ip = trace->path.ip;
	trace->bytes_address = ip - V8_TRACE_LOOKBACK;
	bool is_read = engine_read(source, trace->bytes, V8_TRACE_BYTES, trace->bytes_address);
	if (!is_read) {
		trace->bytes_address = ip;
		is_read = engine_read(source, trace->bytes,
				      at_most(SMALLEST_PAGE - ip % SMALLEST_PAGE, V8_TRACE_BYTES),
				      ip);
	}
	uint32_t verdict = state->step.verdict = is_read ? v8_trace_some(walk) : V8_UNDECIDED;
	if (verdict == V8_TRACE_GOES_ON)
		return V8_TRACE;
	if (verdict == V8_LACKS_FRAME && trace->path.top != V8_NOWHERE)
		return V8_FIND_RETURN;
	state->step.may_guess =
		verdict == V8_LACKS_FRAME || (verdict == V8_UNDECIDED && !trace->has_called);
	return verdict == V8_LACKS_FRAME ? v8_take_caller(walk) : V8_READ_FRAME;
}

/* For compiled code whose caller has been found. The register may hold anything by now. */
READER_INLINE enum v8_stage v8_find_frameless(struct engine_walk *walk,
					      struct engine_source *source)
{
	struct v8_step *step = &v8_state(walk)->step;
	step->lacks_frame = true;
	step->closure = walk->sample.registers[V8_FUNCTION_REGISTER];
	engine_read_stack(source, step->caller.fp - V8_TYPE * sizeof(uint64_t),
			  &step->caller_marker);
	return V8_READ_FUNCTION;
}

/* For code that lacks a frame. */
READER_INLINE enum v8_stage v8_stage_return(struct engine_walk *walk, struct engine_source *source)
{
	struct v8_state *state = v8_state(walk);
	struct v8_step *step = &state->step;
	int32_t place = state->trace.path.top;
	step->caller = walk->cursor;
	step->caller.is_caller = true;
	if (place >= 0) {
		step->caller.sp += (uint64_t)place + sizeof(uint64_t);
		engine_read_stack(source, step->caller.sp - sizeof(uint64_t), &step->caller.ip);
	} else {
		step->caller.ip = walk->has_registers
					  ? walk->sample.registers[V8_IN_REGISTER(place) & 15]
					  : 0;
	}

	bool is_handler = v8_returns_to_dispatch(walk, source, step->caller.ip);
	if (!is_handler && !may_end_in_call(state->words[0]))
		return v8_take_caller(walk);
	if (walk->file_address) {
		state->is_in_handler = is_handler && walk->has_registers;
		return is_handler ? V8_DONE : v8_give_native(walk);
	}
	return v8_find_frameless(walk, source);
}

/* What lies below the stack pointer is left from earlier frames. */
READER_INLINE void v8_read_slot(struct engine_walk *walk, struct engine_source *source,
				enum v8_slot slot, uint64_t *word)
{
	uint64_t address = walk->cursor.fp - slot * sizeof(*word);
	*word = 0;
	if (address >= walk->cursor.sp)
		engine_read_stack(source, address, word);
}

READER_INLINE enum v8_stage v8_give_typed(struct engine_walk *walk, struct engine_source *source,
					  uint64_t marker)
{
	const struct v8_layout *layout = v8_layout_of(&walk->instance);
	struct v8_state *state = v8_state(walk);
	if (!walk->file_address && v8_is_wasm_frame(walk, marker))
		return v8_give_kind(walk, V8_WASM);
	if (!walk->file_address && marker / 2 == layout->regexp_frame)
		return v8_give_kind(walk, V8_REGEXP);
	if (marker / 2 != layout->stub_frame ||
	    !v8_returns_to_dispatch(walk, source, state->step.caller.ip))
		return v8_give_native(walk);
	state->is_in_handler = walk->has_registers;
	return V8_DONE;
}

/* Gives the frame that the step has just read, if the samples before have had it too. */
PURE_READER_FUNCTION int v8_give_recent(struct engine_walk *walk)
{
	if (!walk)
		return V8_DONE;
	struct v8_step *step = &v8_state(walk)->step;
	if (walk->sample.time == UINT64_MAX || !walk->cursor.is_caller)
		return V8_READ_FUNCTION;
	step->recent_key = identity_mix(identity_mix(v8_key(walk, walk->cursor.ip), step->closure),
					walk->sample.time >> V8_RECENT_TIME_BITS);
	struct v8_recent *recent = v8_recent_slot(walk, step->recent_key);
	bool is_interpreted = recent->kind == V8_INTERPRETED;
	if (recent->key != step->recent_key ||
	    walk->sample.time - recent->time > V8_RECENT_NANOSECONDS ||
	    (is_interpreted && recent->objects[1] != step->bytecode))
		return V8_READ_FUNCTION;
	recent->time = walk->sample.time;
	step->recent_key = 0;
	struct engine_frame *frame = &walk->frames[walk->count++ % FRAMES_OF_A_STEP];
	frame->identity = recent->identity;
	frame->objects[0] = recent->objects[0];
	frame->objects[1] = recent->objects[1];
	frame->position = is_interpreted ? v8_bytecode_position(walk) : recent->position;
	frame->kind = recent->kind;
	return V8_DONE;
}

READER_INLINE enum v8_stage v8_stage_frame(struct engine_walk *walk, struct engine_source *source)
{
	struct v8_step *step = &v8_state(walk)->step;
	uint64_t fp = walk->cursor.fp, *type = v8_state(walk)->words;
	if (walk->file_address && walk->cursor.is_caller && fp <= walk->cursor.sp)
		return V8_FIND_DEOPTIMISED;
	if (fp - walk->cursor.sp > V8_LARGEST_FRAME)
		return V8_HAS_NO_CALLER;
	step->caller = (struct cursor){ .sp = fp + 2 * sizeof(fp),
					.is_caller = true,
					.fp_is_known = true };
	if (!engine_read_stack(source, fp, &step->caller.fp) ||
	    !engine_read_stack(source, fp + sizeof(fp), &step->caller.ip))
		return V8_PASSES_COPY;
	v8_read_slot(walk, source, V8_TYPE, type);
	if (*type && *type % 2 == 0 && *type / 2 < V8_FRAME_TYPES)
		return v8_give_typed(walk, source, *type);
	/* The regular expressions of 10 have the text there. */
	if (*type && !v8_is_pointer(*type))
		return walk->file_address ? V8_HAS_NO_CALLER : V8_IS_FOREIGN;

	v8_read_slot(walk, source, V8_CLOSURE, &step->closure);
	v8_read_slot(walk, source, V8_BYTECODE, &step->bytecode);
	v8_read_slot(walk, source, V8_OFFSET, &step->offset);
	if (walk->sample.is_late)
		v8_read_slot(walk, source,
			     v8_layout_of(&walk->instance)->has_feedback_slot ? V8_FEEDBACK
									      : V8_OFFSET,
			     &step->feedback);
	if (fp - walk->cursor.sp >= V8_CLOSURE * sizeof(fp))
		return v8_give_recent(walk);
	if (walk->file_address)
		return v8_give_native(walk);
	return v8_find_frameless(walk, source);
}

/* A Deoptimizer holds the closure, and further on where the frame ended, its caller's frame pointer
 * and its return address. */
PURE_READER_FUNCTION int v8_search_deoptimizer(struct engine_walk *walk, uint64_t frame_end)
{
	if (!walk)
		return V8_DONE;
	struct v8_step *step = &v8_state(walk)->step;
	const uint64_t *words = v8_cache(walk)->window;
	for (uint32_t i = 0; i + 2 < V8_DEOPTIMIZER_WORDS; i++) {
		if (words[i] != frame_end || words[i + 1] - frame_end > V8_LARGEST_FRAME)
			continue;
		step->caller = (struct cursor){ .ip = words[i + 2],
						.sp = frame_end,
						.fp = words[i + 1],
						.is_caller = true,
						.fp_is_known = true };
		step->closure = words[V8_DEOPTIMIZER_CLOSURE];
		return V8_READ_FUNCTION;
	}
	return V8_HAS_NO_CALLER;
}

/* A deoptimisation takes the frame off the stack before it builds the new ones. Meanwhile only its
 * own object knows the caller, and that is gone before a late walk. Its address has been pushed in
 * the frame's place, below which the call into C++ has saved the stack pointer. */
READER_INLINE enum v8_stage v8_stage_deoptimised(struct engine_walk *walk,
						 struct engine_source *source)
{
	uint64_t *words = v8_state(walk)->words;
	if (walk->sample.is_late || !engine_read_stack(source, walk->cursor.sp, &words[0]) ||
	    !engine_read_stack(source, words[0], &words[1]) ||
	    !engine_read(source, v8_cache(walk)->window, V8_DEOPTIMIZER_WORDS * sizeof(*words),
			 words[1]))
		return V8_HAS_NO_CALLER;
	return v8_search_deoptimizer(walk, words[0] + sizeof(*words));
}

READER_INLINE void v8_begin_step(struct engine_walk *walk)
{
	struct v8_state *state = v8_state(walk);
	/* The innermost frame may be the write barrier's. */
	bool may_lack_frame =
		!walk->cursor.is_caller || (walk->steps == 1 && walk->file_address &&
					    !v8_is_known_dispatch(walk, walk->cursor.ip));
	/* A literal would be built on BPF's small stack. */
	__builtin_memset(&state->step, 0, sizeof(state->step));
	state->step.stage = may_lack_frame ? V8_TRACE : V8_READ_FRAME;
	if (!walk->cursor.fp_is_known)
		state->step.stage = V8_HAS_NO_CALLER;
	if (may_lack_frame) {
		state->trace.has_called = false;
		state->trace.is_in_builtin = walk->file_address;
		state->trace.path = (struct v8_path){ .ip = walk->cursor.ip };
		state->trace.branch.ip = 0;
	}
	if (!walk->steps) {
		v8_function_forget(&state->function);
		state->is_in_handler = false;
	}
}

PURE_READER_FUNCTION int v8_end_turn(struct engine_walk *walk)
{
	if (!walk)
		return ENGINE_LOST;
	struct v8_state *state = v8_state(walk);
	const struct v8_step *step = &state->step;
	if (step->stage != V8_DONE)
		return step->stage == V8_HAS_NO_CALLER ? ENGINE_LOST
		       : step->stage == V8_PASSES_COPY ? ENGINE_UNREADABLE
		       : step->stage == V8_IS_FOREIGN  ? ENGINE_FOREIGN
						       : ENGINE_GOES_ON;
	const struct engine_frame *frame = &walk->frames[0];
	if (step->recent_key && walk->count == 1 && frame->objects[0])
		*v8_recent_slot(walk, step->recent_key) = (struct v8_recent){
			step->recent_key, walk->sample.time,
			frame->identity,  { frame->objects[0], frame->objects[1] },
			frame->position,  frame->kind
		};
	if (walk->count)
		state->is_in_handler = false;
	walk->cursor = step->caller;
	return ENGINE_STEPPED;
}

/* Read anew, so that the verifier's paths through the stages before it can join. */
READER_INLINE uint32_t v8_stage_of(struct engine_walk *walk)
{
	return *(volatile uint32_t *)&v8_state(walk)->step.stage;
}

READER_INLINE enum engine_step v8_step(struct engine_walk *walk, struct engine_source *source)
{
	if (!walk->turn)
		v8_begin_step(walk);
	uint32_t *stage = &v8_state(walk)->step.stage;
	uint32_t first = v8_stage_of(walk);
	/* A turn costs BPF more than a stage, so one takes all that follow each other here. */
	if (first == V8_TRACE)
		*stage = v8_stage_trace(walk, source);
	else if (first == V8_FIND_RETURN)
		*stage = v8_stage_return(walk, source);
	else if (first == V8_READ_FRAME)
		*stage = v8_stage_frame(walk, source);
	else if (first == V8_FIND_DEOPTIMISED)
		*stage = v8_stage_deoptimised(walk, source);
	if (v8_stage_of(walk) == V8_READ_FUNCTION)
		*stage = v8_stage_function(walk, source);
	if (v8_stage_of(walk) == V8_MATCH_BYTECODE)
		*stage = v8_stage_bytecode(walk, source);
	if (v8_stage_of(walk) == V8_FIND_CODE)
		*stage = v8_stage_search(walk, source);
	if (v8_stage_of(walk) == V8_READ_CODE)
		*stage = v8_stage_code(walk, source);
	if (v8_stage_of(walk) == V8_MATCH_CODE)
		*stage = v8_stage_match(walk);
	return v8_end_turn(walk);
}
