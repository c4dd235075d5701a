/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What identifies a function and its code, wherever the collector moves them. BPF and the host both
 * compile this, after they have defined an engine_source. */
#pragma once

#include "stacks/runtimes/v8/frames.h"

/* What is read of a SharedFunctionInfo. */
struct v8_function {
	/* Of its script's id and length, and its number in that. No other function of a heap ever
	 * has it. */
	uint64_t identity;
	/* Those of its script. */
	uint64_t marks;
	/* Its bytecode or its baseline Code; and its Script, or 0 for a builtin. */
	uint64_t data, script;
	uint64_t words[V8_OBJECT_WORDS], script_words[V8_SCRIPT_ID / 8 + 1];
	/* What saves reads for the next function, while the heap stays as it is. */
	uint64_t shared_map, script_map, stream_map, last_script, script_identity, script_marks;
};

/* Before the first v8_read_function(), and whenever the heap may have changed. */
static inline void v8_function_forget(struct v8_function *function)
{
	function->shared_map = function->script_map = function->stream_map = function->last_script =
		UINT64_MAX;
}

struct v8_code {
	/* Tagged: the Code; its DeoptimizationData, or a baseline code's bytecode; and its table of
	 * source positions, or a baseline code's of bytecode offsets. */
	uint64_t object, data, positions;
	/* For optimised code: its SharedFunctionInfo, and its number among a heap's compilations.
	 */
	uint64_t shared, serial;
	uint32_t size, kind;
	uint64_t words[V8_OBJECT_WORDS];
};

static inline uint64_t v8_word(const uint64_t *words, uint32_t offset)
{
	return words[offset / 8 % V8_OBJECT_WORDS];
}

static inline uint32_t v8_half_word(const uint64_t *words, uint32_t offset)
{
	return (uint32_t)(v8_word(words, offset) >> (offset & 4) * 8);
}

/* 0 where it cannot be read. */
READER_INLINE uint64_t v8_field(struct engine_source *source, uint64_t object, uint32_t offset)
{
	uint64_t word;
	engine_read(source, &word, sizeof(word), object - 1 + offset);
	return word;
}

/* By an object's first word. While the collector moves an object, that leads to the copy, and the
 * other fields stay as they were. */
READER_INLINE uint16_t v8_type_by_map(struct engine_source *source, uint64_t map)
{
	if (!v8_is_pointer(map))
		map = v8_field(source, map + 1, 0);
	return (uint16_t)v8_field(source, map, V8_MAP_TYPE);
}

static inline uint64_t v8_code_identity(uint64_t function, const struct v8_code *code)
{
	return identity_mix(identity_mix(function, code->serial), code->size);
}

/* Before 12, a function that is being debugged points to its script through a DebugInfo. */
#define V8_DEBUG_INFO_SHARED 8
#define V8_DEBUG_INFO_SCRIPT 24

READER_INLINE bool v8_has_type(struct engine_source *source, uint64_t map, uint16_t type,
			       uint64_t *known_map)
{
	if (map != *known_map && v8_type_by_map(source, map) != type)
		return false;
	*known_map = map;
	return true;
}

/* Turns the function's script into 0 if it has none. */
READER_INLINE void v8_read_script(const struct v8_layout *layout, struct engine_source *source,
				  uint64_t shared, struct v8_function *function)
{
	uint64_t *words = function->script_words;
	engine_read(source, words, sizeof(function->script_words), function->script - 1);
	if (!v8_has_type(source, words[0], layout->script_type, &function->script_map)) {
		function->script = words[V8_DEBUG_INFO_SHARED / 8] == shared
					   ? words[V8_DEBUG_INFO_SCRIPT / 8]
					   : 0;
		if (!function->script)
			return;
		engine_read(source, words, sizeof(function->script_words), function->script - 1);
	}
	uint64_t id = words[V8_SCRIPT_ID / 8];
	/* The length follows the hash. */
	uint64_t text = v8_field(source, words[V8_SCRIPT_SOURCE / 8], V8_STRING_HASH);
	function->script_marks =
		v8_mark_of_hash(text) |
		v8_mark_of_hash(v8_field(source, words[V8_SCRIPT_NAME / 8], V8_STRING_HASH))
			<< V8_MARK_BITS;
	function->last_script = function->script;
	function->script_identity = id && v8_is_small_integer(id) ? id | text >> 32 : 0;
}

READER_INLINE bool v8_read_function(const struct v8_layout *layout, struct engine_source *source,
				    uint64_t shared, struct v8_function *function)
{
	if (!v8_is_pointer(shared) ||
	    !engine_read(source, function->words, sizeof(function->words), shared - 1) ||
	    !v8_has_type(source, function->words[0], layout->shared_type, &function->shared_map))
		return false;
	function->data = v8_word(function->words, V8_SHARED_DATA);
	function->script = v8_word(function->words, layout->shared_script);
	if (function->script != function->last_script)
		v8_read_script(layout, source, shared, function);
	function->marks = function->script ? function->script_marks : 0;
	if (!function->script) {
		uint64_t builtin = v8_word(function->words, layout->shared_builtin);
		function->identity = identity_mix(identity_mix(2, builtin),
						  v8_word(function->words, layout->shared_name));
		return v8_is_small_integer(builtin);
	}
	function->identity = identity_mix(identity_mix(1, function->script_identity),
					  v8_half_word(function->words, layout->shared_literal_id));
	return function->script_identity;
}

/* The code whose first instruction is at @start. */
READER_INLINE bool v8_read_code(const struct v8_layout *layout, struct engine_source *source,
				uint64_t start, struct v8_function *function, struct v8_code *code)
{
	uint64_t stream = start - layout->stream_header + 1;
	if (!engine_read(source, code->words, sizeof(code->words), stream - 1) ||
	    !v8_has_type(source, code->words[0], layout->stream_type, &function->stream_map))
		return false;
	code->object = layout->stream_code ? v8_word(code->words, layout->stream_code) : stream;
	if (layout->stream_code &&
	    (!engine_read(source, code->words, sizeof(code->words), code->object - 1) ||
	     v8_word(code->words, layout->code_stream) != stream))
		return false;
	code->data = v8_word(code->words, layout->code_data);
	code->positions = v8_word(code->words, layout->code_positions);
	code->size = v8_half_word(code->words, layout->code_size);
	code->kind = v8_half_word(code->words, layout->code_flags) & V8_CODE_KIND_MASK;
	code->shared = code->serial = 0;
	if (code->kind <= layout->baseline_kind)
		return true;
	code->serial = v8_field(source, code->data, layout->data_serial);
	code->shared = v8_field(source, code->data, layout->data_shared);
	if (layout->data_has_wrapper)
		code->shared = v8_field(source, code->shared, sizeof(uint64_t));
	return true;
}

#ifndef __bpf__
static inline bool v8_has_code(const struct engine_frame *frame)
{
	return frame->kind == V8_BASELINE || frame->kind == V8_OPTIMISED;
}

/* Without its marks. */
static inline uint64_t v8_identity_of(const struct engine_frame *frame,
				      const struct v8_function *function,
				      const struct v8_code *code)
{
	return v8_has_code(frame) ? v8_code_identity(function->identity, code) : function->identity;
}

/* Whether @frame's objects have its identity now. It fills in what the frame's kind has. */
static inline bool v8_read_frame(const struct v8_layout *layout, struct engine_source *source,
				 const struct engine_frame *frame, struct v8_function *function,
				 struct v8_code *code)
{
	function->last_script = UINT64_MAX;
	if (frame->kind == V8_UNKNOWN || frame->kind > V8_BUILTIN ||
	    !v8_read_function(layout, source, frame->objects[0], function))
		return false;
	if (v8_has_code(frame) &&
	    (!v8_read_code(layout, source, frame->objects[1], function, code) ||
	     (frame->kind == V8_BASELINE ? function->data != code->object
					 : code->shared != frame->objects[0])))
		return false;
	return v8_frame_has_identity(frame, v8_identity_of(frame, function, code), function->marks);
}
#endif
