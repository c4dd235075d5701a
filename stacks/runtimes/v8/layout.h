/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Where a build of V8 keeps what a walk reads. BPF and the host both compile this. */
#pragma once

#include "arch/v8_code.h"
#include "stacks/runtimes/engine/walk.h"

/* An instance's version. Node.js 18 has 10.2, 20 has 11.3, 22 has 12.4, 24 has 13.6, 25 has 14.1,
 * 26 has 14.6.
 */
#define V8_VERSION(major, minor) ((major)*100 + (minor))

/* Offsets count from an object's start, which is one less than a pointer to it. */
struct __attribute__((may_alias)) v8_layout {
	uint16_t function_shared;
	uint16_t shared_builtin, shared_name, shared_script, shared_literal_id;
	uint16_t bytecode_start;
	/* From the start of the object that holds instructions to the first of them; and where that
	 * object points to its Code, or 0 if it is the Code. */
	uint16_t stream_header, stream_code;
	/* Of a Code. */
	uint16_t code_data, code_positions, code_size, code_flags;
	/* Where a Code points to the object with its instructions; 0 if it is that. */
	uint16_t code_stream;
	/* In an optimised code's data. A wrapper may stand between that and the function. */
	uint16_t data_serial, data_shared, data_has_wrapper;

	/* Instance types. */
	uint16_t shared_type, script_type, bytecode_type, stream_type, code_type;
	/* Kinds of code. Those above the baseline's are optimised, and a builtin's is the one below
	 * a regular expression's. */
	uint16_t baseline_kind, regexp_kind;
	/* Types of frames; 0 where there is none. */
	uint16_t stub_frame, regexp_frame;
	/* Interpreted and baseline frames have a slot of their own for the feedback vector. */
	uint16_t has_feedback_slot;
	/* A bit for each type of frame that WebAssembly's functions have. */
	uint64_t wasm_frames;
	uint8_t opcode_shapes[V8_OPCODES];
};

_Static_assert(sizeof(struct v8_layout) <= ENGINE_LAYOUT_WORDS * sizeof(uint64_t), "it must fit");

static inline const struct v8_layout *v8_layout_of(const struct engine_instance *instance)
{
	return (const struct v8_layout *)instance->layout;
}

/* These are the same in every version. */
#define V8_MAP_TYPE 12
#define V8_SHARED_DATA 8
#define V8_SCRIPT_SOURCE 8
#define V8_SCRIPT_NAME 16
#define V8_SCRIPT_ID 64
#define V8_STRING_HASH 8
#define V8_STRING_LENGTH 12
#define V8_CODE_KIND_MASK 15

#define V8_OBJECT_WORDS 8

/* A frame's slots, in words below its frame pointer. The first holds a context, or else twice the
 * number of the frame's type. Baseline frames have no offset, and up to 11 no sixth slot. */
enum v8_slot { V8_TYPE = 1, V8_CLOSURE, V8_BYTECODE = 4, V8_OFFSET, V8_FEEDBACK };

#define V8_FRAME_TYPES 64

static inline bool v8_is_pointer(uint64_t word)
{
	return (word & 7) == 1;
}

static inline bool v8_is_small_integer(uint64_t word)
{
	return (uint32_t)word == 0;
}
