/* Follows one task from its coroutine through all that this awaits, and keeps each word that the
 * result rests on. While those words stay the same, so does the task. */
#pragma once

#include "stacks/runtimes/python/objects.h"
#include "stacks/target/page_cache.h"

enum chain_end {
	/* It is done, or no task at all. */
	CHAIN_NO_TASK,
	CHAIN_RUNNING,
	CHAIN_WHOLE,
	CHAIN_TOO_DEEP,
	/* What it leads to makes no sense. */
	CHAIN_BROKEN,
	CHAIN_UNKNOWN_LAYOUT,
};

struct watched_word {
	struct cached_page *page;
	uint64_t address, value;
};

/* The fields of a frame that python_take_code() needs. */
struct await_frame {
	uint64_t code, instruction;
	uint32_t copy;
};

struct await_chain {
	struct python_objects *objects;
	struct page_cache *cache;
	/* Unless it is NULL, a task of any other event loop is none. */
	GHashTable *own_loops;

	/* Of struct watched_word; and of struct await_frame, outermost first. A task whose
	 * coroutine is not the interpreter's, as with Cython, has no frames. */
	GArray *words, *frames;
	/* The future that it waits for; 0 where the event loop is due to run it. */
	uint64_t waiter;
	/* The name of that one's type. Good until the types are forgotten. */
	const char *waiter_type;
	bool waits_for_task;
};

enum chain_end await_chain_follow(struct await_chain *chain, uint64_t task);

/* Whether the process has all the words now. It reads them twice in one call, so that a task would
 * have to change three times within microseconds for a mix of two chains to pass. */
bool await_chain_confirm(const struct await_chain *chain);
