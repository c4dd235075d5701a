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

/* A frame's identity is that of its function or code, plus the id of its thread: each worker has a
 * heap of its own, in which the same numbers stand for other scripts. */
#define V8_THREAD_IDS (1u << 22)

static inline bool v8_frame_has_identity(const struct engine_frame *frame, uint64_t identity)
{
	return frame->identity - identity < V8_THREAD_IDS;
}
