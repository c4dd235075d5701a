/* All that the stacks of one recording or snapshot are read against. It belongs to one thread. */
#pragma once

#include "base/notes.h"
#include "stacks/target/process_table.h"
#include "stacks/unwind/rule_table.h"

struct stack_context {
	uint32_t max_depth;
	bool frame_pointers_only;
	struct process_table *processes;
	struct notes *notes;
	bool has_noted_closed_mappings, has_noted_guesses, has_noted_missing_frames;
	bool has_noted_old_stacks;

	struct rule_store *rules;
	struct jit_store *jit;
	struct runtime_watch *runtimes;
	struct managed_store *managed;
	struct engine_store *engines;
	/* Room for the one stack that is being built. All but the first are NULL until needed. */
	struct frame *frames, *mixed_frames;
	struct managed_walk *managed_walk;
	struct managed_frame *managed_frames;
};

/* Fills in the fields from the rules on. What the others point to must outlive @context. */
void stack_context_init(struct stack_context *context);
void stack_context_clear(struct stack_context *context);
