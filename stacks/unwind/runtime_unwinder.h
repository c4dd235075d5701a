/* What a runtime tells the unwinder about the files that hold its code. Any member may be 0. */
#pragma once

#include "base/address.h"
#include "stacks/arch/registers.h"
#include "stacks/frame.h"
#include "stacks/target/memory.h"
#include "stacks/unwind/code_rule.h"

struct runtime_unwinder {
	/* Its CFI is wrong in places, so rules are taken from the instructions. */
	bool doubts_cfi;
	/* The rule that holds from @address to just before @until; false outside its own code.
	 * In that code it marks every root, and a function that saves the frame pointer sets it. */
	bool (*find_rule)(struct image *image, struct file_address address, struct rule *rule,
			  struct file_address *until);

	/* For the kinds of rule that are its own. @state is 0 at first, and lasts for the walk that
	 * began with @start. */
	enum walk_end (*step)(struct cursor *cursor, struct rule rule, struct target_memory *memory,
			      const struct registers *start, uint64_t *state);
	/* The frame pointer of @callee leads to @callers[0], which its rule does not prove to be
	 * its caller. Makes @callers the true ones and returns how many, or 0. @code is @callee's.
	 */
	unsigned (*prove_callers)(struct code code, const struct frame *callee, struct rule rule,
				  struct frame callers[2]);
	/* Whether the call in @caller can have led to @callee's function. */
	bool (*may_have_called)(struct code code, const struct frame *caller,
				const struct frame *callee);
	/* Whether a stack of @image's can move while C code runs on top of it. */
	bool (*may_move_under_c)(struct image *image);
};

/* NULL for a file of no such runtime. */
typedef const struct runtime_unwinder *runtime_unwinder_finder(struct image *image);
