/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What a reader of a runtime's own frames takes and gives. BPF and the host both compile this. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "stacks/arch/verifier.h"

#define LAYOUT_WORDS 48

enum runtime_kind { NO_RUNTIME, RUNTIME_PYTHON, RUNTIME_HOTSPOT, RUNTIME_V8, RUNTIME_KINDS };

/* A runtime in one process. */
struct runtime_instance {
	/* The address of the variable from which all of its state is reached. */
	uint64_t anchor;
	/* Its own code, or a range that holds that. */
	uint64_t code_start, code_size;
	uint16_t kind, version;
	/* Offsets, which only its reader understands. */
	uint16_t layout[LAYOUT_WORDS];
};

/* For managed_frame.sp, where the runtime keeps nothing on the native stack: the next frame of its
 * main loop. */
#define IN_NEXT_LOOP 1

struct managed_frame {
	/* That of its managed_code; 0 for an entry that only ends a run. */
	uint64_t identity;
	/* A run is the frames that one native frame executes. Its outermost has an address in that
	 * native frame here, and the others have 0. */
	uint64_t sp;
	/* Where it stands in its code, in the runtime's terms. */
	int32_t position;
	/* The low half of its own address, which shows a chain that loops. */
	uint32_t address;
};

enum managed_end {
	/* The runtime does not know the thread. */
	MANAGED_NO_THREAD,
	MANAGED_WHOLE,
	/* What lies beyond the last frame was unreadable, or did not check out. */
	MANAGED_BROKEN,
	MANAGED_TOO_DEEP,
};

/* A thread as its runtime sees it. Its frames follow, innermost first. */
struct managed_thread {
	/* With the kind and the version, of the instance by which it was read. */
	uint64_t anchor;
	/* The lock that a thread needs to run the runtime's code; empty where there is none. */
	uint64_t lock_start;
	uint16_t lock_size, kind, version;
	uint32_t count;
	uint8_t end;
	bool holds_lock;
	/* Some thread is collecting garbage. */
	bool is_collecting;
	/* Nothing proves that another thread has not borrowed its state. */
	bool may_be_anothers;
};

enum code_part_name { CODE_NAME, CODE_FILE, CODE_LINES, CODE_PARTS };

#define CODE_PART_ROOM 1024
#define CODE_LINES_ROOM (16 << 10)

/* A string or a table, as it lies in the target, behind its object's header. */
struct code_part {
	uint64_t address, hash;
	/* In bytes. The size is the true one, which may be more than was copied. */
	uint32_t start, size;
	/* Bytes for each character; 0 where it could not be read. */
	uint32_t width;
	/* The hash covers all of it. */
	uint32_t is_hashed;
};

/* What names a function. The identity is a hash of just that, so code that is freed and reused
 * gets another, and the same function keeps it in any process. */
struct managed_code {
	uint64_t identity;
	/* To read it again where a part was unreadable. */
	uint64_t address;
	int32_t first_line;
	struct code_part parts[CODE_PARTS];
	/* CODE_PART_ROOM for each part, and more for the last. */
	uint64_t words[(2 * CODE_PART_ROOM + CODE_LINES_ROOM) / sizeof(uint64_t)];
};

/* Each part is 8-aligned in its room. */
static inline const uint8_t *code_part_bytes(const struct managed_code *code,
					     enum code_part_name name)
{
	return (const uint8_t *)code->words + (uint64_t)name * CODE_PART_ROOM +
	       code->parts[name].start;
}

static inline uint64_t identity_mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ull;
	return hash ^ hash >> 32;
}

#define RECENT_CODES 1024
#define MANAGED_WINDOW 2048

/* One walk of a thread's managed frames. */
struct managed_walk {
	struct runtime_instance instance;
	uint64_t thread_pointer;
	/* What is in use of the native stack, and nothing of another thread's; or a size of 0. */
	uint64_t sp, stack_size;
	/* Set identities apart: those of each user, and those that rest on an address. */
	uint64_t user_salt, process_salt;
	/* The runtime's record of the thread: a guess before the walk, or 0; the truth after it. */
	uint64_t state;

	struct managed_thread thread;
	struct managed_frame frame;
	/* The reader's own. */
	uint64_t scratch[52];
	/* That of the last frame, unless its identity was a recent one. Its address is 0 until one
	 * has been read. */
	struct managed_code code;

	/* Memory that holds several frames. */
	uint64_t window[MANAGED_WINDOW / sizeof(uint64_t)];
	/* Unless it is 0, identities that were found under this salt need no names read again. */
	uint64_t recent_salt;
	struct recent_code {
		/* The first holds for one walk, in which no code on the stack can be freed. */
		uint64_t walk_key, key;
		uint64_t identity, facts[2];
	} recent[RECENT_CODES];
};

enum managed_step { MANAGED_GOES_ON, MANAGED_HAS_FRAME, MANAGED_HAS_ENDED };

/* Past these, a search for a thread is broken off, and a stack is too deep. */
#define MOST_MANAGED_THREADS 16384
#define MOST_MANAGED_FRAMES (1u << 20)

/* Before the reader's own start. */
static inline void managed_walk_start(struct managed_walk *walk)
{
	walk->thread = (struct managed_thread){ .anchor = walk->instance.anchor,
						.kind = walk->instance.kind,
						.version = walk->instance.version };
}

/* Whoever includes a reader first defines this, with
 * managed_read(source, to, size, address): true if it has read all; else it leaves zeros.
 * managed_is_own_thread(source, walk, state, thread_pointer): whether a state is the thread's. */
struct managed_source;
