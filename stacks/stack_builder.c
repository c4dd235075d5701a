/* Joins the unwinder to a process's mappings. */
#include "stacks/stack_builder.h"

#include "collectors/remap_watch.h"
#include "stacks/runtimes/jit/rules.h"
#include "stacks/runtimes/jit/store.h"
#include "stacks/target/image/image.h"
#include "stacks/unwind/walk.h"

struct stack_builder stack_begin(struct capture *capture, struct process *process, uint64_t time)
{
	process->stack_time = time;
	remap_watch_add(capture->remaps, process, time);
	if (process->jit && time >= process->read_time)
		jit_store_meet(capture->jit, process, time);
	return (struct stack_builder){
		.capture = capture,
		.process = process,
		.time = time,
		.knows_mappings = time >= process->read_time,
	};
}

static uint32_t room_left(const struct stack_builder *builder)
{
	return builder->capture->options->max_depth - builder->depth;
}

enum walk_end stack_add_kernel(struct stack_builder *builder, const uint64_t *addresses,
			       uint32_t count, uint32_t limit)
{
	for (uint32_t i = 0; i < count; i++) {
		if (!room_left(builder))
			return WALK_TOO_DEEP;
		builder->capture->frames[builder->depth++] =
			(struct frame){ .kind = FRAME_KERNEL, .offset = addresses[i] - (i > 0) };
	}
	/* The kernel does not say where it has cut a chain. An address of 0 stands for all of it.
	 */
	if (!count || count < limit || !addresses[0])
		return WALK_GOES_ON;
	if (!room_left(builder))
		return WALK_TOO_DEEP;
	builder->capture->frames[builder->depth++] =
		(struct frame){ .kind = FRAME_KERNEL, .offset = KERNEL_FRAMES_LEFT_OUT };
	return WALK_GOES_ON;
}

static void note_overwritten_copy(struct capture *capture, struct process *process)
{
	process->has_overwritten_copy = false;
	capture_note(capture,
		     "some names of pid %d are uncertain: it wrote over its copy of a file's code, "
		     "and the last samples with that file's names may be of the new code.\n"
		     "To leave that time out, attach after the program has changed its code.",
		     process->pid);
}

static void note_closed_mappings(struct capture *capture, const struct process *process)
{
	capture->has_noted_closed_mappings = true;
	capture_note(capture,
		     "stacks of processes such as pid %d are truncated and unnamed: profd may not "
		     "read their mappings, as after newgrp or sg.\n"
		     "Record with their user and group, or with sudo.",
		     process->pid);
}

static struct mapping *locate(struct stack_builder *builder, struct process_address address,
			      struct frame *frame)
{
	struct process *process = builder->process;
	struct mapping *mapping =
		builder->knows_mappings ? process_locate(process, address, frame) : NULL;
	if (!mapping && process->has_closed_mappings &&
	    !builder->capture->has_noted_closed_mappings)
		note_closed_mappings(builder->capture, process);
	if (process->has_overwritten_copy)
		note_overwritten_copy(builder->capture, process);
	if (mapping && !process->jit && (!frame->image || image_facts(frame->image)->problem))
		jit_store_meet(builder->capture->jit, process, builder->time);
	if (mapping && process->jit)
		jit_process_place(process->jit, address.value, frame);
	return mapping;
}

struct mapping *stack_add_place(struct stack_builder *builder, struct process_address address)
{
	if (!room_left(builder))
		return NULL;
	struct mapping *mapping =
		locate(builder, address, &builder->capture->frames[builder->depth]);
	builder->depth += mapping != NULL;
	return mapping;
}

static bool locate_for_walk(void *data, struct process_address address, struct frame *frame)
{
	struct stack_builder *builder = data;
	struct mapping *mapping = locate(builder, address, frame);
	if (mapping && builder->passed)
		builder->passed(builder->passed_data, builder->process, mapping, frame);
	return mapping != NULL;
}

static bool propose(void *data, const struct cursor *cursor, bool has_file, unsigned *turn,
		    struct proposal *proposal)
{
	struct jit_process *jit = ((struct stack_builder *)data)->process->jit;
	return jit && jit_rules_propose(jit, cursor, has_file, turn, proposal);
}

static void confirm(void *data, const struct cursor *cursor, const struct proposal *proposal)
{
	struct stack_builder *builder = data;
	if (builder->proved)
		builder->proved(builder->passed_data, builder->process, cursor, proposal);
}

static bool may_return_to(void *data, uint64_t ip)
{
	struct jit_process *jit = ((struct stack_builder *)data)->process->jit;
	return !jit || jit_rules_may_return_to(jit, ip);
}

enum walk_end stack_walk(struct stack_builder *builder, const struct registers *registers,
			 bool is_caller, struct stack_memory *memory)
{
	static const struct running_code running_code = { propose, confirm, may_return_to };
	struct capture *capture = builder->capture;
	struct walk walk = {
		.rules = capture->rules,
		.locate = locate_for_walk,
		.running_code = &running_code,
		.locate_data = builder,
		.memory = memory,
		.frame_pointers_only = capture->options->frame_pointers_only,
		.starts_at_caller = is_caller,
		.has_crashed = capture->is_at_crash,
	};
	uint32_t count;
	enum walk_end end = walk_stack(&walk, registers, capture->frames + builder->depth,
				       room_left(builder), &count);
	builder->depth += count;
	return end;
}

struct stack *stack_finish(struct stack_builder *builder, enum walk_end end)
{
	if (end == WALK_REACHED_ROOT && builder->depth)
		walk_correct_root(builder->capture->rules,
				  &builder->capture->frames[builder->depth - 1]);
	size_t size = builder->depth * sizeof(struct frame);
	struct stack *stack = g_rc_box_alloc(sizeof(*stack) + size);
	*stack = (struct stack){ .end = end, .depth = builder->depth };
	memcpy(stack->frames, builder->capture->frames, size);
	return stack;
}
