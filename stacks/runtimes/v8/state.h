/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What V8's step keeps between its turns, and between walks. BPF and the host both compile this. */
#pragma once

#include "stacks/runtimes/v8/identity.h"

enum v8_stage {
	V8_TRACE,
	V8_FIND_RETURN,
	V8_READ_FRAME,
	V8_FIND_DEOPTIMISED,
	V8_READ_FUNCTION,
	V8_MATCH_BYTECODE,
	V8_FIND_CODE,
	V8_READ_CODE,
	V8_MATCH_CODE,
	/* The rest end the step. */
	V8_DONE,
	V8_HAS_NO_CALLER,
	V8_PASSES_COPY,
	V8_IS_FOREIGN,
};

/* What may lead to a frame's function, in the order in which they are tried. Only a late walk needs
 * more than the first, since a young closure is soon moved and overwritten. */
enum v8_witness { V8_BY_CLOSURE, V8_BY_FEEDBACK, V8_BY_MEMORY, V8_WITNESSES };

struct v8_state {
	/* Zero when a step starts. */
	struct v8_step {
		/* Where the step leads. */
		struct cursor caller;
		/* The frame's slots; 0 for those that have not been pushed. */
		uint64_t closure, bytecode, offset, feedback;
		/* The first slot of the caller of code that lacks a frame. */
		uint64_t caller_marker;
		/* The function that the witness has led to. */
		uint64_t shared;
		/* The first instruction of the running code, or a candidate for that. */
		uint64_t start, print;
		/* The search for it goes on below this. */
		uint64_t search_end;
		uint64_t recent_key;
		uint32_t stage, witness, verdict;
		bool has_function, has_code, is_dispatch;
		/* The running code has not built its frame yet, or has left it. */
		bool lacks_frame;
		/* Such code's return address is lost, so the step takes its caller's frame too. */
		bool takes_caller;
		/* The return address may be on top of the stack. In a frame, a stale one may be
		 * there too. */
		bool may_guess;
		/* That word is being tried, in the place of the cursor's. */
		bool is_guess;
	} step;
	struct v8_trace trace;
	struct v8_function function;
	struct v8_code code;
	uint64_t words[4];
	/* The walk began in a handler of the interpreter, and has not passed its function yet. */
	bool is_in_handler;
};

#define V8_RECENT_FRAMES 1024
#define V8_KNOWN_CODES 2560
#define V8_START_HINTS 8192
#define V8_SEARCH_WINDOW 4096

struct v8_cache {
	/* By the thread, the closure and the instruction. */
	struct v8_recent {
		uint64_t key, time, identity, objects[2];
		uint32_t position, kind;
	} recent[V8_RECENT_FRAMES];
	/* Code or bytecode that has been seen together with a closure of its function, by address.
	 * The print is of its header. */
	struct v8_known {
		uint64_t key, print, shared, function, identity;
		uint32_t size, kind;
	} known[V8_KNOWN_CODES];
	/* For each stretch of instructions: how far below its code starts, XOR its key. */
	uint64_t hints[V8_START_HINTS];
	/* The key of the address to which the handlers were last seen to return. */
	uint64_t dispatch;
	uint64_t window[V8_SEARCH_WINDOW / sizeof(uint64_t)];
};

_Static_assert(sizeof(struct v8_state) <= sizeof(((struct engine_walk *)0)->scratch), "it fits");
_Static_assert(sizeof(struct v8_cache) <= sizeof(((struct engine_walk *)0)->cache), "it fits");

static inline struct v8_state *v8_state(struct engine_walk *walk)
{
	return (struct v8_state *)walk->scratch;
}

static inline struct v8_cache *v8_cache(struct engine_walk *walk)
{
	return (struct v8_cache *)walk->cache;
}

static inline uint64_t v8_key(const struct engine_walk *walk, uint64_t address)
{
	return identity_mix(identity_mix(walk->salt, walk->sample.thread), address);
}

READER_INLINE struct v8_known *v8_known_slot(struct engine_walk *walk, uint64_t key)
{
	return &v8_cache(walk)->known[at_most(key % V8_KNOWN_CODES, V8_KNOWN_CODES - 1)];
}

static inline struct v8_recent *v8_recent_slot(struct engine_walk *walk, uint64_t key)
{
	return &v8_cache(walk)->recent[key % V8_RECENT_FRAMES];
}
