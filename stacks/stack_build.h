/* The one way from a thread's registers and memory to its frames. */
#pragma once

#include "stacks/runtimes/engine/walk.h"
#include "stacks/stack.h"
#include "stacks/stack_context.h"
#include "stacks/unwind/walk.h"

/* The time of a thread that is held still, and so is read against the present mappings. */
#define CAPTURED_NOW UINT64_MAX

/* For a source that walks by rules of its own, which it learns from the walks that it leaves to
 * stack_build(). */
struct walk_observer {
	/* The walk passes through @frame. */
	void (*passed)(void *data, struct process *process, struct mapping *mapping,
		       const struct frame *frame);
	/* The walk has proved a rule for code without CFI. */
	void (*proved)(void *data, struct process *process, const struct cursor *cursor,
		       const struct proposal *proposal);
	/* The proved rule that the source had for @address under the mappings of @stamp. */
	struct rule (*earlier_rule)(void *data, struct process *process, uint64_t stamp,
				    uint64_t address);
};

/* The innermost user frames, where the source has found them itself. */
struct walked_frames {
	/* Each lies inside an instruction. */
	struct addresses frames;
	/* Why that walk stopped; WALK_GOES_ON where the registers lead on. */
	enum walk_end end;
	/* Of the mappings and of the rules that it used. */
	uint64_t stamp, rules_hash;
	/* The low half of each one's stack pointer, where there are managed frames. */
	const uint32_t *sps;
	/* Those that an engine's step has given, in the order of their indexes. */
	const struct engine_frame *engine_frames;
	uint32_t engine_count;
};

/* All that any source knows of a thread at one instant. What it does not know is zero. */
struct thread_capture {
	struct process *process;
	pid_t tid;
	uint64_t time;
	/* The kernel's instruction pointer and return addresses, and how many it gives at most. */
	struct addresses kernel;
	uint32_t kernel_limit;
	struct walked_frames walked;

	/* Where the walk starts, or goes on. With no ip, the thread has no user-mode side. */
	const struct registers *registers;
	struct target_memory *memory;
	/* As in struct walk. */
	struct addresses chain;
	/* The ip is a return address. */
	bool starts_at_caller;
	/* It may be at the end of an exec, where the registers are still the old program's. */
	bool may_be_in_exec;
	bool has_crashed;
	/* It is in the agent, whose own frames are left out. */
	bool is_in_agent;

	/* Its managed frames, where the source has read them. */
	const struct managed_thread *managed;
	const struct managed_frame *managed_frames;
	/* It stands still, so they can be read from the process. */
	bool is_still;
	/* Set, if given, where the source has read it with another instance than the process's, or
	 * should have read it. */
	bool *needs_instance;
	/* It runs on, and this source never has them. */
	bool cannot_take_managed;
	/* The registers with which it has made a system call, if it is in one. */
	const struct registers *call;

	const struct walk_observer *observer;
	void *observer_data;
};

/* Returns a new reference. One at a time for each context. */
struct stack *stack_build(struct stack_context *context, const struct thread_capture *thread);
