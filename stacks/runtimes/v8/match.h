/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The stages of V8's step that find a frame's function and its running code. A function counts
 * only if it agrees with that code, or if its closure was read at the very instant. BPF and the
 * host both compile this. */
#pragma once

#include "stacks/runtimes/v8/state.h"

#define V8_FEEDBACK_SHARED 24
#define V8_INTERPRETER_DATA_BYTECODE 8
/* The heap's pages, which code starts on and, unless it is huge, does not leave. */
#define V8_HEAP_PAGE (256u << 10)
#define V8_HINT_SHIFT 7
#define V8_LARGEST_CODE (64u << 20)
#define V8_NO_CODE V8_LARGEST_CODE
#define V8_NO_HINT (V8_NO_CODE + 1)

/* These add a frame to the step's, and end it. */
static inline enum v8_stage v8_give(struct engine_walk *walk, enum v8_frame_kind kind,
				    uint64_t identity, uint64_t object, uint32_t position)
{
	walk->frames[walk->count++ % FRAMES_OF_A_STEP] = (struct engine_frame){
		.identity = identity + v8_state(walk)->function.marks +
			    ((uint64_t)(walk->sample.thread & V8_LARGEST_MARK) << 2 * V8_MARK_BITS),
		.objects = { v8_state(walk)->step.shared, object },
		.position = position,
		.kind = kind,
	};
	return V8_DONE;
}

static inline enum v8_stage v8_give_kind(struct engine_walk *walk, enum v8_frame_kind kind)
{
	struct engine_frame *frame = &walk->frames[walk->count++ % FRAMES_OF_A_STEP];
	__builtin_memset(frame, 0, sizeof(*frame));
	frame->identity = v8_identity_of_kind(kind);
	frame->kind = kind;
	return V8_DONE;
}

/* The running code, unless the step has given that already. */
static inline enum v8_stage v8_give_native(struct engine_walk *walk)
{
	if (walk->count)
		return V8_DONE;
	if (!walk->file_address)
		return v8_give_kind(walk, V8_STUB);
	walk->frames[0] = (struct engine_frame){ 0 };
	walk->count = 1;
	return V8_DONE;
}

/* A frame counts from the pointer to its bytecode, and starts one before the first. The handlers
 * store the offset only before a call. */
static inline uint32_t v8_bytecode_position(struct engine_walk *walk)
{
	const struct v8_state *state = v8_state(walk);
	uint64_t offset = state->step.offset >> 32,
		 live = walk->sample.registers[V8_OFFSET_REGISTER];
	uint32_t first = v8_layout_of(&walk->instance)->bytecode_start - 1u;
	if (state->is_in_handler &&
	    walk->sample.registers[V8_BYTECODE_REGISTER] == state->step.bytecode &&
	    live - first < UINT16_MAX)
		offset = live;
	return offset > first ? (uint32_t)(offset - first) : 0;
}

static inline bool v8_seems_interpreted(const struct v8_step *step)
{
	return v8_is_pointer(step->bytecode) && step->offset && v8_is_small_integer(step->offset);
}

static inline bool v8_is_known_dispatch(struct engine_walk *walk, uint64_t address)
{
	return v8_cache(walk)->dispatch == identity_mix(walk->salt, address);
}

/* Where it gives false, the state's words hold the 16 bytes around @address. */
READER_INLINE bool v8_returns_to_dispatch(struct engine_walk *walk, struct engine_source *source,
					  uint64_t address)
{
	uint64_t *words = v8_state(walk)->words;
	if (v8_is_known_dispatch(walk, address))
		return true;
	engine_read(source, words, 2 * sizeof(*words), address - sizeof(*words));
	bool is_dispatch = v8_is_dispatch(words[0], words[1]);
	/* A copy of the interpreter's entry, which a flag gives each function, may be freed. */
	if (is_dispatch && walk->file_address && address == walk->cursor.ip)
		v8_cache(walk)->dispatch = identity_mix(walk->salt, address);
	return is_dispatch;
}

/* Of the first words of @object. For bytecode, they hold its size and a pointer of its own. */
READER_INLINE uint64_t v8_print(struct engine_walk *walk, struct engine_source *source,
				uint64_t object, bool is_bytecode)
{
	uint64_t *words = v8_state(walk)->words;
	engine_read(source, words, 4 * sizeof(*words), object - 1);
	uint64_t print = identity_mix(identity_mix(words[0], words[1]), words[2]);
	return is_bytecode ? print : identity_mix(print, words[3]);
}

READER_INLINE enum v8_stage v8_stage_function(struct engine_walk *walk,
					      struct engine_source *source)
{
	const struct v8_layout *layout = v8_layout_of(&walk->instance);
	struct v8_state *state = v8_state(walk);
	struct v8_step *step = &state->step;
	if (step->witness == V8_BY_MEMORY) {
		uint64_t key = v8_key(walk, step->is_dispatch ? step->bytecode : step->start);
		const struct v8_known *known = v8_known_slot(walk, key);
		step->shared = known->key == key ? known->shared : 0;
		if (!walk->sample.is_late && step->has_code && state->code.shared)
			step->shared = state->code.shared;
	} else {
		/* A closure that has been moved keeps its fields, so its map is not asked. */
		bool is_first = step->witness == V8_BY_CLOSURE;
		uint64_t object = is_first ? step->closure : step->feedback;
		step->shared = v8_is_pointer(object) ? v8_field(source, object,
								is_first ? layout->function_shared
									 : V8_FEEDBACK_SHARED)
						     : 0;
	}
	step->has_function = v8_read_function(layout, source, step->shared, &state->function);
	return step->has_code ? V8_MATCH_CODE : V8_MATCH_BYTECODE;
}

/* A function's data may be its baseline code, an InterpreterData, or one behind the other. */
READER_INLINE bool v8_has_bytecode(const struct v8_layout *layout, struct engine_source *source,
				   uint64_t data, uint64_t bytecode)
{
	if (data == bytecode)
		return true;
	uint64_t of_code = v8_field(source, data, layout->code_data);
	return of_code == bytecode ||
	       v8_field(source, data, V8_INTERPRETER_DATA_BYTECODE) == bytecode ||
	       v8_field(source, of_code, V8_INTERPRETER_DATA_BYTECODE) == bytecode;
}

/* Closures without a name are made all the time, so a late walk could take one for another. */
READER_INLINE enum v8_stage v8_give_builtin(struct engine_walk *walk, struct engine_source *source)
{
	const struct v8_function *function = &v8_state(walk)->function;
	uint64_t name = v8_word(function->words, v8_layout_of(&walk->instance)->shared_name);
	if (v8_is_pointer(name) && (uint32_t)v8_field(source, name, V8_STRING_LENGTH))
		return v8_give(walk, V8_BUILTIN, function->identity, 0, 0);
	return v8_give_native(walk);
}

READER_INLINE enum v8_stage v8_match_interpreted(struct engine_walk *walk,
						 struct engine_source *source, bool agrees)
{
	struct v8_state *state = v8_state(walk);
	struct v8_step *step = &state->step;
	if (walk->sample.is_late) {
		uint64_t key = v8_key(walk, step->bytecode);
		struct v8_known *known = v8_known_slot(walk, key);
		uint64_t print = v8_print(walk, source, step->bytecode, true);
		/* A function that has died stays readable, and other bytecode may lie where its
		 * own did. */
		if (step->witness == V8_BY_MEMORY)
			agrees &= known->print == print &&
				  known->function == state->function.identity;
		else if (agrees)
			*known = (struct v8_known){ key, print, step->shared,
						    .function = state->function.identity };
		if (!agrees && ++step->witness < V8_WITNESSES)
			return V8_READ_FUNCTION;
	} else {
		agrees = step->has_function && state->function.script;
	}
	return agrees ? v8_give(walk, V8_INTERPRETED, state->function.identity, step->bytecode,
				v8_bytecode_position(walk))
		      : v8_give_kind(walk, V8_UNKNOWN);
}

/* Takes all frames but those of compiled functions at a known instruction. */
READER_INLINE enum v8_stage v8_stage_bytecode(struct engine_walk *walk,
					      struct engine_source *source)
{
	const struct v8_layout *layout = v8_layout_of(&walk->instance);
	struct v8_state *state = v8_state(walk);
	struct v8_step *step = &state->step;
	bool is_in_builtin = walk->file_address || step->takes_caller;
	if (step->lacks_frame)
		return V8_FIND_CODE;
	if (v8_seems_interpreted(step) && walk->cursor.is_caller && !step->is_dispatch)
		step->is_dispatch = v8_returns_to_dispatch(walk, source, walk->cursor.ip);
	bool has_script = step->has_function && state->function.script;
	if (!step->is_dispatch && !is_in_builtin)
		return V8_FIND_CODE;
	if (!step->is_dispatch && step->has_function && !has_script)
		return v8_give_builtin(walk, source);

	bool agrees = has_script && v8_is_pointer(step->bytecode) &&
		      v8_has_bytecode(layout, source, state->function.data, step->bytecode);
	if (step->is_dispatch || (agrees && v8_seems_interpreted(step)))
		return v8_match_interpreted(walk, source, agrees);
	v8_give_native(walk);
	/* What WebAssembly exports has a script too, and a builtin for its code. */
	uint16_t type = v8_type_by_map(source, v8_field(source, state->function.data, 0));
	if (has_script && !agrees && type != layout->code_type && type != layout->bytecode_type)
		return V8_DONE;
	/* So the builtin has no frame, and works on that of a compiled function. */
	if (has_script && step->may_guess &&
	    engine_read_stack(source, walk->cursor.sp, &state->words[0])) {
		walk->cursor.ip = state->words[0];
		walk->cursor.is_caller = true;
		step->is_guess = true;
		return V8_FIND_CODE;
	}
	if (agrees || (has_script && !walk->sample.is_late))
		return v8_give(walk, V8_FUNCTION, state->function.identity, 0, 0);
	/* A builtin that has made a call owns its frame, even if its closure has gone. */
	if (walk->cursor.is_caller && !step->takes_caller && !v8_seems_interpreted(step))
		return V8_DONE;
	/* Without a third slot, the function has not started. */
	return walk->sample.is_late && step->bytecode ? v8_give_kind(walk, V8_UNKNOWN) : V8_DONE;
}

static inline uint64_t v8_hint_key(const struct engine_walk *walk)
{
	return v8_key(walk, cursor_address(&walk->cursor) >> V8_HINT_SHIFT);
}

/* A distance, V8_NO_CODE, or V8_NO_HINT and above. */
static inline uint64_t v8_get_hint(struct engine_walk *walk)
{
	uint64_t key = v8_hint_key(walk);
	return v8_cache(walk)->hints[key % V8_START_HINTS] ^ key;
}

static inline void v8_set_hint(struct engine_walk *walk, uint64_t distance)
{
	uint64_t key = v8_hint_key(walk);
	v8_cache(walk)->hints[key % V8_START_HINTS] = distance ^ key;
}

/* A hint counts from the end of its stretch. */
static inline uint64_t v8_hint_base(const struct engine_walk *walk)
{
	return cursor_address(&walk->cursor) | ((1u << V8_HINT_SHIFT) - 1);
}

/* @marker is a frame's first slot. */
static inline bool v8_is_wasm_frame(const struct engine_walk *walk, uint64_t marker)
{
	return marker && marker < 2 * V8_FRAME_TYPES &&
	       v8_layout_of(&walk->instance)->wasm_frames >> marker / 2 & 1;
}

/* No object holds the running code: it is WebAssembly's, a copy of the builtins, or was freed. */
PURE_READER_FUNCTION int v8_give_without_code(struct engine_walk *walk)
{
	if (!walk)
		return V8_DONE;
	const struct v8_state *state = v8_state(walk);
	if (state->step.lacks_frame)
		return v8_is_wasm_frame(walk, state->step.caller_marker)
			       ? v8_give_kind(walk, V8_WASM)
			       : v8_give_native(walk);
	if (state->step.has_function && !state->function.script)
		return v8_give(walk, V8_BUILTIN, state->function.identity, 0, 0);
	if (state->step.has_function && !walk->sample.is_late)
		return v8_give(walk, V8_FUNCTION, state->function.identity, 0, 0);
	return v8_give_kind(walk, V8_UNKNOWN);
}

/* Looks down the window for what may be the map at the start of the running code's object. */
PURE_READER_FUNCTION int v8_search_window(struct engine_walk *walk)
{
	if (!walk)
		return V8_DONE;
	struct v8_step *step = &v8_state(walk)->step;
	const uint64_t *window = v8_cache(walk)->window;
	uint32_t header = v8_layout_of(&walk->instance)->stream_header;
	uint64_t at = step->search_end, base = at & -(uint64_t)V8_SEARCH_WINDOW;
	for (uint32_t i = 0; i < V8_SEARCH_WINDOW / V8_CODE_ALIGNMENT && at >= base; i++) {
		uint64_t word = window[at % V8_SEARCH_WINDOW / sizeof(*window)];
		if (!((word & 0xffff800000000007ull) ^ 1) && word >> 16) {
			step->start = at + header;
			step->search_end = at - V8_CODE_ALIGNMENT;
			return V8_READ_CODE;
		}
		at -= V8_CODE_ALIGNMENT;
	}
	step->search_end = at;
	return V8_FIND_CODE;
}

READER_INLINE enum v8_stage v8_stage_search(struct engine_walk *walk, struct engine_source *source)
{
	const struct v8_layout *layout = v8_layout_of(&walk->instance);
	struct v8_step *step = &v8_state(walk)->step;
	uint64_t address = cursor_address(&walk->cursor);
	if (!step->search_end) {
		step->search_end = (address & -(uint64_t)V8_CODE_ALIGNMENT) - layout->stream_header;
		uint64_t distance = v8_get_hint(walk);
		if (distance == V8_NO_CODE && step->lacks_frame)
			return v8_give_without_code(walk);
		step->start = v8_hint_base(walk) - distance;
		if (distance < V8_NO_CODE)
			return V8_READ_CODE;
		/* A function points to its baseline code, which may be too large to search. */
		if (step->has_function && v8_is_pointer(step->offset)) {
			uint64_t code = v8_state(walk)->function.data;
			step->start =
				(layout->code_stream ? v8_field(source, code, layout->code_stream)
						     : code) -
				1 + layout->stream_header;
			if (address - step->start < V8_LARGEST_CODE)
				return V8_READ_CODE;
		}
	}
	uint64_t offset = step->search_end % V8_SEARCH_WINDOW;
	if ((step->search_end ^ address) < V8_HEAP_PAGE && walk->turn < MOST_ENGINE_TURNS - 12 &&
	    engine_read(source, v8_cache(walk)->window,
			at_most(offset + sizeof(uint64_t), V8_SEARCH_WINDOW),
			step->search_end - offset))
		return v8_search_window(walk);
	v8_set_hint(walk, V8_NO_CODE);
	return v8_give_without_code(walk);
}

/* For the known code at the step's start. */
PURE_READER_FUNCTION int v8_give_code(struct engine_walk *walk)
{
	if (!walk)
		return V8_DONE;
	uint64_t start = v8_state(walk)->step.start;
	const struct v8_known *known = v8_known_slot(walk, v8_key(walk, start));
	return v8_give(walk, known->kind, known->identity, start,
		       (uint32_t)(cursor_address(&walk->cursor) - start));
}

READER_INLINE enum v8_stage v8_stage_code(struct engine_walk *walk, struct engine_source *source)
{
	const struct v8_layout *layout = v8_layout_of(&walk->instance);
	struct v8_state *state = v8_state(walk);
	struct v8_step *step = &state->step;
	uint64_t offset = cursor_address(&walk->cursor) - step->start;
	uint64_t key = v8_key(walk, step->start);
	const struct v8_known *known = v8_known_slot(walk, key);
	step->print = v8_print(walk, source, step->start - layout->stream_header + 1, false);
	bool is_known = known->key == key && known->print == step->print && offset < known->size &&
			step->has_function && known->function == state->function.identity &&
			known->shared == step->shared;
	if (!is_known &&
	    (!v8_read_code(layout, source, step->start, &state->function, &state->code) ||
	     offset >= state->code.size))
		return V8_FIND_CODE;

	v8_set_hint(walk, v8_hint_base(walk) - step->start);
	step->has_code = true;
	return is_known ? v8_give_code(walk) : V8_MATCH_CODE;
}

/* Whether the witness's function is that of the code. If so, the code becomes a known one. */
PURE_READER_FUNCTION int v8_learn_code(struct engine_walk *walk)
{
	if (!walk)
		return false;
	const struct v8_state *state = v8_state(walk);
	const struct v8_step *step = &state->step;
	const struct v8_code *code = &state->code;
	bool is_baseline = code->kind == v8_layout_of(&walk->instance)->baseline_kind;
	if (!step->has_function || !state->function.script ||
	    (is_baseline ? state->function.data != code->object : step->shared != code->shared))
		return false;
	uint64_t key = v8_key(walk, step->start);
	struct v8_known *known = v8_known_slot(walk, key);
	uint64_t identity = v8_code_identity(state->function.identity, code);
	/* Unless it was here before the sample, the code may have taken the place of another. */
	if (step->witness == V8_BY_MEMORY && walk->sample.is_late &&
	    (known->print != step->print || known->identity != identity))
		return false;
	known->key = key;
	known->print = step->print;
	known->shared = step->shared;
	known->function = state->function.identity;
	known->identity = identity;
	known->size = code->size;
	known->kind = is_baseline ? V8_BASELINE : V8_OPTIMISED;
	return true;
}

READER_INLINE enum v8_stage v8_stage_match(struct engine_walk *walk)
{
	const struct v8_layout *layout = v8_layout_of(&walk->instance);
	struct v8_state *state = v8_state(walk);
	struct v8_step *step = &state->step;
	uint32_t kind = state->code.kind;
	/* A copy of the interpreter's entry is the only builtin on the heap. */
	if (kind + 1 == layout->regexp_kind && v8_seems_interpreted(step) && !step->is_guess) {
		step->has_code = false;
		step->is_dispatch = true;
		return V8_MATCH_BYTECODE;
	}
	if (kind < layout->baseline_kind && !step->is_guess)
		return v8_give_kind(walk, kind == layout->regexp_kind ? V8_REGEXP : V8_STUB);
	if (v8_learn_code(walk))
		return v8_give_code(walk);
	v8_set_hint(walk, V8_NO_HINT);
	/* Code that has been deoptimised since the sample may have lost its data. */
	uint64_t key = v8_key(walk, step->start);
	const struct v8_known *known = v8_known_slot(walk, key);
	bool was_its = step->witness == V8_BY_CLOSURE && known->key == key &&
		       known->function == state->function.identity;
	if (step->has_function && state->function.script && (!walk->sample.is_late || was_its) &&
	    !step->lacks_frame)
		return v8_give(walk, V8_FUNCTION, state->function.identity, 0, 0);
	/* An optimised frame has anything in the slot of the feedback. */
	step->witness++;
	if (step->witness == V8_BY_FEEDBACK && kind != layout->baseline_kind)
		step->witness++;
	return step->witness < V8_WITNESSES && !step->is_guess ? V8_READ_FUNCTION
							       : v8_give_kind(walk, V8_UNKNOWN);
}
