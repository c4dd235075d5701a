/* Puts a thread's managed frames among its native ones. */
#pragma once

#include "stacks/runtimes/managed/store.h"
#include "stacks/stack.h"
#include "stacks/unwind/rule_table.h"

struct interleaving {
	struct managed_store *store;
	struct rule_store *rules;
	struct runtime_file *file;
	/* Innermost first, with the kernel's. Those of user code have their sp. */
	const struct frame *native;
	uint32_t native_count;
	enum walk_end native_end;
	/* They were found by frame pointers alone. */
	bool is_chain;
	/* It crashed outside the runtime's code, which has thus not left a call half made. */
	bool has_crashed_in_callee;
	/* NULL where the source could not read it. */
	const struct managed_thread *thread;
	const struct managed_frame *frames;
};

/* Fills at most @room of @frames, which borrow the store's functions. Where the native frames show
 * that managed ones are missing, it adds a marker, and sets @lacks_frames. */
enum walk_end interleave(const struct interleaving *given, struct frame *frames, uint32_t room,
			 uint32_t *count, bool *lacks_frames);
