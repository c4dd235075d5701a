/* The host's unwinder: from registers and stack bytes to frames. It does no I/O of its own. */
#pragma once

#include "stacks/arch/registers.h"
#include "stacks/frame.h"
#include "stacks/target/memory.h"
#include "stacks/unwind/rule_table.h"
#include "stacks/unwind/running_code.h"

struct addresses {
	const uint64_t *values;
	uint32_t count;
};

/* The frame that @address names in the walked process; false outside its code. */
typedef bool code_locator(void *data, struct process_address address, struct frame *frame);

struct walk {
	struct rule_store *rules;
	code_locator *locate;
	const struct running_code *running_code;
	/* For both. */
	void *locate_data;
	struct target_memory *memory;
	/* The return addresses that the kernel found by frame pointers, if it has looked. */
	struct addresses chain;
	/* May be NULL. The process as it is now, for the last step behind that chain. */
	struct target_memory *later_memory;
	bool frame_pointers_only;
	/* The walk starts at a return address: it continues one that was begun elsewhere. */
	bool starts_at_caller;
	/* So its stack may be smashed. */
	bool has_crashed;
	/* May be NULL. Told of a frame in a file whose caller only its frame pointer gives. */
	void (*guessed)(void *locate_data, const struct frame *frame);
	/* May be NULL. Told of a frame whose callers the chain may have taken from an old stack. */
	void (*doubted)(void *locate_data, const struct frame *frame);
};

/* Fills @frames, innermost first, with at most @room of them, and says why it stopped. */
enum walk_end walk_stack(const struct walk *walk, const struct registers *start,
			 struct frame *frames, uint32_t room, uint32_t *count);

/* The compact rule for @frame. Code that has no readable file has none. */
struct rule walk_frame_rule(struct rule_store *rules, const struct frame *frame);
bool walk_frame_has_code(const struct frame *frame);

/* For the parts of the walk. The last needs a @frame that has code. */
bool walk_locate(const struct walk *walk, uint64_t address, struct frame *frame);
/* Whether @ip can be a return address, as far as the code there can be read. */
bool walk_may_return_to(const struct walk *walk, uint64_t ip);
bool walk_frame_is_runtime_code(const struct walk *walk, const struct frame *frame);
struct code walk_frame_code(const struct walk *walk, const struct frame *frame);
