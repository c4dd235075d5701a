/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* One step through the code of an engine: a runtime that keeps its frames on the native stack, as
 * HotSpot and V8 do. BPF and the host both compile this. */
#pragma once

#include "stacks/runtimes/managed/frames.h"
#include "stacks/unwind/rule.h"

#define ENGINE_LAYOUT_WORDS 64

/* Has the bit of each engine's enum runtime_kind. */
typedef uint32_t engine_set;
#define ALL_ENGINES (1u << RUNTIME_HOTSPOT | 1u << RUNTIME_V8)

/* An engine in one process. */
struct engine_instance {
	/* An enum runtime_kind; and the version, as its reader counts. */
	uint32_t kind, version;
	/* Addresses and offsets, which only its reader understands. */
	uint64_t layout[ENGINE_LAYOUT_WORDS];
};

struct engine_frame {
	/* With the position and the first object, it settles the frame's name for as long as the
	 * process lives, unless its site has a span. 0: the frame is named by its address, as a
	 * native one. */
	uint64_t identity;
	/* Where naming starts. By then they may have moved, or hold something else. */
	uint64_t objects[2];
	/* Where it stands in its code, in the engine's terms. */
	uint32_t position;
	/* The reader's own; it is part of what settles the name. */
	uint16_t kind;
	/* Not the reader's: its index among the user frames of a record. */
	uint16_t index;
};

#define FRAMES_OF_A_STEP 2
#define ENGINE_CACHE_WORDS (32 << 10)

/* What holds for all steps through one stack. */
struct engine_sample {
	/* In nanoseconds; UINT64_MAX for a thread that is read as it stands now. */
	uint64_t time;
	/* 0 where unknown. */
	uint64_t registers[REGISTER_COUNT];
	uint32_t thread;
	/* The thread has run on since its stack was copied. */
	bool is_late;
};

struct engine_walk {
	struct engine_instance instance;
	/* Differs for each process. The cache outlasts a walk, and all processes share it. */
	uint64_t salt;
	struct engine_sample sample;

	/* The frame to leave. Only a step that succeeds moves it. */
	struct cursor cursor;
	/* Where the cursor's ip lies in the engine's own file; 0 in code that has no file. */
	uint64_t file_address;
	/* The cursor is the thread's innermost frame, and all of its registers are known. */
	bool has_registers;
	/* How often this step has said ENGINE_GOES_ON, and how many steps this walk has made. */
	uint32_t turn, steps;

	/* What the step has found, innermost first. The count is 0 when it starts. */
	uint32_t count;
	struct engine_frame frames[FRAMES_OF_A_STEP];

	/* The reader's own. The cache is zero at first, and its keys must hold the salt. */
	uint64_t scratch[128];
	uint64_t cache[ENGINE_CACHE_WORDS];
};

enum engine_step {
	/* Call it again. That costs the verifier far less than a loop. */
	ENGINE_GOES_ON,
	/* It has given the frames, if any, and moved the cursor to their caller. */
	ENGINE_STEPPED,
	/* The code is not the engine's. */
	ENGINE_FOREIGN,
	/* The frames that it has given are right, but nothing proves their caller; or that lies
	 * past what can be read of the stack. */
	ENGINE_LOST,
	ENGINE_UNREADABLE,
};

/* For one step; and the average over a whole walk in BPF. */
#define MOST_ENGINE_TURNS 64
#define USUAL_ENGINE_TURNS 6

/* Whoever includes a reader first defines this, with two functions that give true if they have
 * read all, and else leave zeros.
 *
 * engine_read_stack(source, address, &word): the thread's stack, as it was at the sample.
 * engine_read(source, to, size, address): all other memory. BPF reads it at the sample too, but the
 * host up to some tens of milliseconds later, when code may have been freed and objects moved. */
struct engine_source;
