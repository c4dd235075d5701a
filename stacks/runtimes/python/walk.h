/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Finds a thread's states, and follows their frames. BPF and the host both compile this.
 *
 * A state is found by its thread pointer. CPython's own thread-local is not exported, and is null
 * while the thread has given up the GIL. */
#pragma once

#include "stacks/runtimes/python/code.h"

enum python_owner { OWNED_BY_GENERATOR = 1, OWNED_BY_C = 3, LAST_OWNER = 4 };

#define CODE_UNIT 2
/* A reference to code may have a tag. */
#define CODE_TAG 3
/* A state that runs nothing points to a cframe inside itself. */
#define LARGEST_STATE 1024
/* The size of a frame that the window can hold, and the room that is left for its callers. */
#define WINDOWED_FRAME 80
#define WINDOW_BELOW (MANAGED_WINDOW - WINDOWED_FRAME)

/* 0 where it cannot be read. */
READER_INLINE uint64_t python_read_word(struct managed_source *source, uint64_t address)
{
	uint64_t word;
	managed_read(source, &word, sizeof(word), address);
	return word;
}

READER_INLINE enum managed_step python_give_up(struct managed_walk *walk)
{
	walk->thread.end = MANAGED_BROKEN;
	walk->state = 0;
	return MANAGED_HAS_ENDED;
}

READER_INLINE void python_begin(struct managed_walk *walk, struct managed_source *source)
{
	struct python_cursor *cursor = python_cursor(walk);
	cursor->next_interpreter = python_read_word(
		source, walk->instance.anchor + python_layout(walk)->runtime_interpreters);
	cursor->state = cursor->frame = walk->code.address = 0;
	cursor->walk_salt = identity_mix(cursor->walk_salt, 1);
	cursor->callee = cursor->window_size = 0;
	cursor->has_subinterpreters = false;
	if (cursor->types_salt != walk->process_salt)
		cursor->types[0] = cursor->types[1] = cursor->types[2] = 0;
	cursor->types_salt = walk->process_salt;
}

READER_INLINE uint64_t python_first_state(struct managed_walk *walk, struct managed_source *source)
{
	return python_read_word(source, python_cursor(walk)->interpreter +
						python_layout(walk)->interpreter_threads);
}

/* The newest comes first, as do its frames. */
READER_INLINE void python_take_interpreter(struct managed_walk *walk, struct managed_source *source)
{
	struct python_cursor *cursor = python_cursor(walk);
	cursor->interpreter = cursor->next_interpreter;
	cursor->next_interpreter = python_read_word(
		source, cursor->interpreter + python_layout(walk)->interpreter_next);
	cursor->has_subinterpreters |= cursor->next_interpreter != 0;
	cursor->is_guessing = walk->state && !cursor->has_subinterpreters;
	cursor->state = cursor->is_guessing ? walk->state : python_first_state(walk, source);
}

READER_INLINE bool python_is_own_state(struct managed_walk *walk, struct managed_source *source,
				       uint64_t state)
{
	const struct python_cursor *cursor = python_cursor(walk);
	if (python_field(walk, words, state_interpreter) != cursor->interpreter)
		return false;
	/* Before 3.12, any thread may run a subinterpreter in the state of the one that made it. */
	uint64_t cframe = python_field(walk, words, state_cframe);
	if (cursor->has_subinterpreters && python_layout(walk)->state_cframe && walk->stack_size &&
	    cframe - state >= LARGEST_STATE)
		return cframe - walk->sp < walk->stack_size;
	return managed_is_own_thread(source, walk, state, python_field(walk, words, state_thread));
}

READER_INLINE void python_read_gil(struct managed_walk *walk, struct managed_source *source,
				   uint64_t state)
{
	const struct python_layout *layout = python_layout(walk);
	const struct python_cursor *cursor = python_cursor(walk);
	struct managed_thread *thread = &walk->thread;
	uint64_t gc = cursor->interpreter + layout->interpreter_gc;
	thread->is_collecting |=
		(uint32_t)python_read_word(source, gc + layout->gc_collecting) != 0;
	uint64_t gil =
		layout->runtime_gil
			? walk->instance.anchor + layout->runtime_gil
			: python_read_word(source, cursor->interpreter + layout->interpreter_gil);
	/* A free-threaded build's starts with whether it is in use. */
	if (!python_read_object(walk, source, layout->gil_locked + sizeof(int32_t), gil) ||
	    (walk->instance.version & PYTHON_FREE_THREADED && !cursor->numbers[0]))
		return;
	/* That of the innermost frame's interpreter. */
	thread->lock_start = thread->count ? thread->lock_start : gil;
	thread->lock_size = layout->gil_size;
	thread->holds_lock |= python_field(walk, numbers, gil_locked) > 0 &&
			      python_field(walk, words, gil_holder) == state;
}

READER_INLINE void python_take_state(struct managed_walk *walk, struct managed_source *source)
{
	const struct python_layout *layout = python_layout(walk);
	struct python_cursor *cursor = python_cursor(walk);
	uint64_t state = cursor->state;
	python_read_object(walk, source, layout->state_thread + sizeof(state), state);
	cursor->state = python_field(walk, words, state_next);
	if (python_is_own_state(walk, source, state)) {
		walk->thread.end = MANAGED_WHOLE;
		walk->thread.may_be_anothers = cursor->has_subinterpreters;
		cursor->cframe = python_field(walk, words, state_cframe);
		cursor->base_frame =
			layout->state_base_frame ? python_field(walk, words, state_base_frame) : 0;
		uint64_t frame =
			layout->state_frame
				? python_field(walk, words, state_frame)
				: python_read_word(source, cursor->cframe + layout->cframe_frame);
		cursor->frame = frame == cursor->base_frame ? 0 : frame;
		python_read_gil(walk, source, state);
	}
	/* One without frames may be freed, or be kept ready for a thread that is yet to start. */
	if (cursor->frame && !cursor->has_subinterpreters) {
		walk->state = state;
		cursor->state = 0;
	} else if (cursor->is_guessing) {
		cursor->is_guessing = false;
		cursor->state = python_first_state(walk, source);
	}
}

/* 3.11 keeps a cframe for each run, and that of the next run knows this one's caller too. */
READER_INLINE bool python_leave_cframe(struct managed_walk *walk, struct managed_source *source,
				       uint8_t owner)
{
	const struct python_layout *layout = python_layout(walk);
	struct python_cursor *cursor = python_cursor(walk);
	uint64_t next = python_read_word(source, cursor->cframe + layout->cframe_previous);
	/* throw() links a generator in with no run of its own, and with the mark of its last one.
	 */
	if (python_read_word(source, next + layout->cframe_frame) != cursor->frame)
		return owner == OWNED_BY_GENERATOR;
	walk->frame.sp = cursor->cframe;
	cursor->cframe = next;
	return true;
}

/* For the frame that was read last. Its position counts bytes of bytecode. */
READER_INLINE bool python_take_code(struct managed_walk *walk, struct managed_source *source,
				    uint8_t owner)
{
	const struct python_layout *layout = python_layout(walk);
	const struct python_cursor *cursor = python_cursor(walk);
	struct managed_frame *frame = &walk->frame;
	uint64_t code = python_field(walk, words, frame_code) & ~(uint64_t)CODE_TAG;
	uint64_t instruction = python_field(walk, words, frame_instruction);
	uint64_t copy = layout->frame_copy ? (uint32_t)python_field(walk, numbers, frame_copy) : 0;
	if (!python_read_code(walk, source, code))
		return false;
	frame->identity = cursor->last_identity;
	if (!layout->frame_owner) {
		/* 3.9 counts bytes, and 3.10 units. */
		frame->position = (int32_t)((uint32_t)instruction << (layout->state_cframe != 0));
		frame->sp = IN_NEXT_LOOP;
		return true;
	}
	uint64_t bytecode = copy ? python_read_word(source, cursor->copies + (1 + copy) * 8)
				 : code + layout->code_size;
	frame->position = (int32_t)(instruction - bytecode);
	/* Python itself hides a frame that is still being set up, and its shims always are. */
	if (owner != OWNED_BY_GENERATOR && frame->position >= -CODE_UNIT &&
	    frame->position < (int64_t)cursor->body_start * CODE_UNIT) {
		frame->identity = 0;
		/* Shims are common among the callers, and never get a name. */
		if (!walk->thread.count)
			python_forget_code(walk, code);
	}
	return true;
}

/* A read costs far more than its bytes, and from 3.11 most frames lie just above their callers. */
READER_INLINE bool python_read_frame(struct managed_walk *walk, struct managed_source *source,
				     uint64_t address)
{
	struct python_cursor *cursor = python_cursor(walk);
	uint64_t size = python_layout(walk)->frame_size, gap = cursor->callee - address;
	cursor->callee = address;
	if (address - cursor->window_start >= cursor->window_size || address % sizeof(address)) {
		if (size > WINDOWED_FRAME || gap < WINDOWED_FRAME || gap > MANAGED_WINDOW / 2 ||
		    address % sizeof(address))
			return python_read_object(walk, source, size, address);
		uint64_t below = at_most(address % SMALLEST_PAGE, WINDOW_BELOW);
		if (!managed_read(source, walk->window, below + WINDOWED_FRAME, address - below))
			return false;
		cursor->window_start = address - below;
		cursor->window_size = below + 1;
	}
	uint64_t first = at_most(address - cursor->window_start, WINDOW_BELOW) / sizeof(first);
	__builtin_memcpy(cursor->words, &walk->window[first], WINDOWED_FRAME);
	return true;
}

READER_INLINE enum managed_step python_take_frame(struct managed_walk *walk,
						  struct managed_source *source)
{
	const struct python_layout *layout = python_layout(walk);
	struct python_cursor *cursor = python_cursor(walk);
	uint64_t address = cursor->frame;
	if (!python_read_frame(walk, source, address))
		return python_give_up(walk);
	uint64_t caller = python_field(walk, words, frame_previous);
	cursor->frame = caller == cursor->base_frame ? 0 : caller;
	uint8_t owner = layout->frame_owner ? python_field(walk, bytes, frame_owner) : 0;
	bool is_entry = layout->frame_is_entry && python_field(walk, bytes, frame_is_entry);
	walk->frame = (struct managed_frame){ .address = (uint32_t)address };
	/* From 3.12 each run ends with a shim, which lies on the native stack. */
	if (owner >= OWNED_BY_C)
		walk->frame.sp = address;
	if (owner > LAST_OWNER || (owner < OWNED_BY_C && !python_take_code(walk, source, owner)) ||
	    (is_entry && !python_leave_cframe(walk, source, owner)))
		return python_give_up(walk);
	if (!cursor->frame && !walk->frame.sp) {
		python_give_up(walk);
		cursor->state = cursor->next_interpreter = 0;
	}
	return walk->frame.identity || walk->frame.sp ? MANAGED_HAS_FRAME : MANAGED_GOES_ON;
}

/* Takes one interpreter, thread state or frame. */
READER_INLINE enum managed_step python_step(struct managed_walk *walk,
					    struct managed_source *source)
{
	const struct python_cursor *cursor = python_cursor(walk);
	if (cursor->frame)
		return python_take_frame(walk, source);
	if (cursor->state)
		python_take_state(walk, source);
	else if (cursor->next_interpreter)
		python_take_interpreter(walk, source);
	else
		return MANAGED_HAS_ENDED;
	return MANAGED_GOES_ON;
}
