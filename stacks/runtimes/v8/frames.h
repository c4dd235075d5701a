/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What V8's step says of a frame, for whoever names it. BPF and the host both compile this.
 *
 * Builtins without a named function, the exits to C++ and the callbacks behind those are native
 * frames, with an identity of 0. The interpreter's handlers count as the function that they run. */
#pragma once

#include "stacks/runtimes/v8/layout.h"

/* Unless a kind says otherwise, objects[0] is a tagged pointer to a SharedFunctionInfo. */
enum v8_frame_kind {
	/* A function that nothing identifies. No objects. */
	V8_UNKNOWN,
	/* objects[1] is its BytecodeArray, tagged. The position counts from its first bytecode. */
	V8_INTERPRETED,
	/* objects[1] is the address of the running code's first instruction, for v8_read_code().
	 * The position counts from there: to a return address, less one, or else to the
	 * instruction that was interrupted. */
	V8_BASELINE,
	/* Likewise, from Maglev or TurboFan. */
	V8_OPTIMISED,
	/* A function of a script, at no known position. */
	V8_FUNCTION,
	/* One such as Array.prototype.map. It has a name, but no script and no position. */
	V8_BUILTIN,
	/* The rest have no objects and no position, and one identity each. */
	V8_WASM,
	V8_REGEXP,
	/* Other code that V8 has made, such as a wrapper between JavaScript and WebAssembly. */
	V8_STUB,
};

static inline uint64_t v8_identity_of_kind(enum v8_frame_kind kind)
{
	return 1 + kind;
}

/* Each isolate has a heap of its own, in which the same numbers stand for other scripts. Isolates
 * that live side by side differ in the addresses of their objects. But a new one may be given the
 * pages of one that has gone. So a frame's identity is that of its function or code, plus three
 * marks: of its thread, and of the hashes of its script's text and name. */
#define V8_MARK_BITS 12
#define V8_LARGEST_MARK ((1u << V8_MARK_BITS) - 1)

/* V8 works a hash out when it needs one, and loses it where it replaces a string. 0 for none. */
static inline uint64_t v8_mark_of_hash(uint32_t field)
{
	return field & 1 ? 0 : 1 + (field >> 2) % V8_LARGEST_MARK;
}

static inline bool v8_marks_agree(uint64_t some, uint64_t other)
{
	some &= V8_LARGEST_MARK;
	other &= V8_LARGEST_MARK;
	return some == other || !some || !other;
}

/* @marks are those of a script, as it is now. */
static inline bool v8_frame_has_identity(const struct engine_frame *frame, uint64_t identity,
					 uint64_t marks)
{
	uint64_t found = frame->identity - identity;
	return !(found >> 3 * V8_MARK_BITS) && v8_marks_agree(found, marks) &&
	       v8_marks_agree(found >> V8_MARK_BITS, marks >> V8_MARK_BITS);
}
