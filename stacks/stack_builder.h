/* Puts one stack together, innermost frame first, against its process's present mappings. */
#pragma once

#include "collectors/capture.h"
#include "stacks/unwind/running_code.h"
#include "stacks/unwind/stack_memory.h"

struct stack_builder {
	struct capture *capture;
	struct process *process;
	uint64_t time;
	uint32_t depth;
	/* False for a moment of which the mappings are not known. */
	bool knows_mappings;
	/* Sees each place that the walk passes through, if set. */
	void (*passed)(void *data, struct process *process, struct mapping *mapping,
		       const struct frame *frame);
	/* Sees each rule that the walk proves for code without CFI, if set. */
	void (*proved)(void *data, struct process *process, const struct cursor *cursor,
		       const struct proposal *proposal);
	void *passed_data;
};

/* One at a time for each capture. @time is when the stack was taken. */
struct stack_builder stack_begin(struct capture *capture, struct process *process, uint64_t time);

/* The kernel's own chain: its instruction pointer, then return addresses. One that has
 * reached @limit gets a last frame that says so. */
enum walk_end stack_add_kernel(struct stack_builder *builder, const uint64_t *addresses,
			       uint32_t count, uint32_t limit);

/* One frame that was found elsewhere. Returns its mapping; NULL, adding none, outside code. */
struct mapping *stack_add_place(struct stack_builder *builder, struct process_address address);

/* Unwinds the rest. @is_caller: the registers' ip is a return address. */
enum walk_end stack_walk(struct stack_builder *builder, const struct registers *registers,
			 bool is_caller, struct stack_memory *memory);

struct stack *stack_finish(struct stack_builder *builder, enum walk_end end);
