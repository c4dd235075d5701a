/* Puts a stack together, innermost frame first: the kernel's frames, those that the source has
 * walked, and then those that the walk finds. Managed frames then go among them. */
#include "stacks/stack_build.h"

#include "base/clock.h"
#include "stacks/engine_stack.h"
#include "stacks/managed_stack.h"
#include "stacks/runtimes/jit/rules.h"
#include "stacks/runtimes/watch.h"
#include "stacks/target/closed_memory.h"
#include "stacks/target/image/image.h"

struct builder {
	struct stack_context *context;
	const struct thread_capture *thread;
	struct process *process;
	struct frame *frames;
	uint32_t depth;
	/* False for a moment of which the mappings are not known. */
	bool knows_mappings;
	struct engine_stack engine;
	/* How many of the source's engine frames have been added, and whether the last frame was
	 * one. */
	uint32_t engine_count;
	bool is_in_engine;
};

static uint32_t room_left(const struct builder *builder)
{
	return builder->context->max_depth - builder->depth;
}

static enum walk_end add_frame(struct builder *builder, enum frame_kind kind, uint64_t offset)
{
	if (!room_left(builder))
		return WALK_TOO_DEEP;
	builder->frames[builder->depth++] = (struct frame){ .kind = kind, .offset = offset };
	return WALK_GOES_ON;
}

static enum walk_end add_kernel_frames(struct builder *builder)
{
	struct addresses kernel = builder->thread->kernel;
	for (uint32_t i = 0; i < kernel.count; i++)
		if (add_frame(builder, FRAME_KERNEL, kernel.values[i] - (i > 0)))
			return WALK_TOO_DEEP;
	/* The kernel does not say where it has cut a chain. An address of 0 stands for all of it.
	 */
	bool is_cut =
		kernel.count && kernel.count >= builder->thread->kernel_limit && kernel.values[0];
	return is_cut ? add_frame(builder, FRAME_KERNEL, KERNEL_FRAMES_LEFT_OUT) : WALK_GOES_ON;
}

static void note_overwritten_copy(struct notes *notes, struct process *process)
{
	process->has_overwritten_copy = false;
	notes_add(notes,
		  "some names of pid %d are uncertain: it wrote over its copy of a file's code, "
		  "and the last samples with that file's names may be of the new code.\n"
		  "To leave that time out, attach after the program has changed its code.",
		  process->pid);
}

static void note_closed_mappings(struct stack_context *context, const struct process *process)
{
	context->has_noted_closed_mappings = true;
	notes_add(context->notes,
		  "stacks of processes such as pid %d are truncated and unnamed: profd may not "
		  "read their mappings, as after newgrp or sg.\n"
		  "Record with their user and group, or with sudo.",
		  process->pid);
}

static struct mapping *locate(struct builder *builder, struct process_address address,
			      struct frame *frame)
{
	struct process *process = builder->process;
	struct mapping *mapping =
		builder->knows_mappings ? process_locate(process, address, frame) : NULL;
	if (!mapping && process->has_closed_mappings &&
	    !builder->context->has_noted_closed_mappings)
		note_closed_mappings(builder->context, process);
	if (process->has_overwritten_copy)
		note_overwritten_copy(builder->context->notes, process);
	if (mapping && !process->jit && !walk_frame_has_code(frame))
		runtime_watch_meet(builder->context->runtimes, process, builder->thread->time);
	if (mapping && process->jit)
		jit_process_locate(process->jit, address.value, frame);
	if (mapping && !mapping->has_no_runtime)
		managed_stack_meet(builder->context, process, mapping, frame);
	return mapping;
}

static bool locate_plainly(void *builder, struct process_address address, struct frame *frame)
{
	return locate(builder, address, frame) != NULL;
}

/* Gives the frame's @mapping, unless an engine has found it. Outside code it adds none. */
static enum walk_end add_walked_frame(struct builder *builder, uint32_t index,
				      const struct mapping **mapping)
{
	const struct walked_frames *walked = &builder->thread->walked;
	*mapping = NULL;
	if (!room_left(builder))
		return WALK_TOO_DEEP;
	struct frame *frame = &builder->frames[builder->depth];
	uint64_t address = walked->frames.values[index];
	enum walk_end end = WALK_GOES_ON;
	builder->is_in_engine = builder->engine_count < walked->engine_count &&
				walked->engine_frames[builder->engine_count].index == index;
	if (builder->is_in_engine)
		end = engine_stack_name(&builder->engine,
					&walked->engine_frames[builder->engine_count++], address,
					frame);
	else if (!(*mapping = locate(builder, (struct process_address){ address }, frame)))
		end = WALK_NO_MAPPING;
	if (walked->sps && frame_has_sp(frame))
		frame->sp = walked->sps[index];
	builder->depth += !end;
	return end;
}

static struct rule last_rule(const struct builder *builder)
{
	return walk_frame_rule(builder->context->rules, &builder->frames[builder->depth - 1]);
}

/* The rule that holds in compiled code which has taken other code's place since @stamp. False
 * where the code is as it was. */
static bool find_new_jit_rule(struct jit_process *jit, const struct cursor *cursor, uint64_t stamp,
			      struct rule *rule)
{
	const struct jit_code *code = jit ? jit_process_find(jit, cursor_address(cursor)) : NULL;
	if (!code || code->stamp <= stamp)
		return false;
	struct proposal proposal;
	if (!rule->kind && jit_rules_propose(jit, cursor, false, &(unsigned){ 0 }, &proposal))
		*rule = proposal.rule;
	return true;
}

/* A source does not learn at once that code has taken other code's place. Its frames stand if the
 * true rules are the ones that it used; else only those up to the first in changed code. */
static enum walk_end add_outdated_frames(struct builder *builder)
{
	const struct thread_capture *thread = builder->thread;
	const struct walked_frames *walked = &thread->walked;
	uint32_t trusted = UINT32_MAX;
	uint64_t hash = 0;
	enum walk_end end = WALK_GOES_ON;
	for (uint32_t i = 0; i < walked->frames.count; i++) {
		const struct mapping *mapping;
		if ((end = add_walked_frame(builder, i, &mapping)))
			break;
		if (builder->is_in_engine)
			continue;
		uint64_t address = walked->frames.values[i];
		struct rule rule = last_rule(builder);
		struct cursor cursor = { .ip = address + (i > 0), .is_caller = i > 0 };
		if (find_new_jit_rule(builder->process->jit, &cursor, walked->stamp, &rule) ||
		    mapping->stamp > walked->stamp)
			trusted = MIN(trusted, builder->depth);
		else if (!rule.kind)
			rule = thread->observer->earlier_rule(
				thread->observer_data, builder->process, walked->stamp, address);
		hash = rule_hash(hash, rule);
	}
	if (end != WALK_NO_MAPPING &&
	    (trusted == UINT32_MAX || (!end && hash >> 32 == walked->rules_hash >> 32)))
		return end ?: walked->end;
	builder->depth = MIN(builder->depth, trusted);
	return WALK_NO_RULE;
}

static enum walk_end add_walked_frames(struct builder *builder)
{
	const struct walked_frames *walked = &builder->thread->walked;
	bool is_chain = builder->context->frame_pointers_only;
	if (walked->frames.count && walked->stamp != builder->process->space.stamp &&
	    builder->knows_mappings && !is_chain)
		return add_outdated_frames(builder);
	uint32_t first = builder->depth;
	enum walk_end end = WALK_GOES_ON;
	const struct mapping *mapping;
	for (uint32_t i = 0; !end && i < walked->frames.count; i++)
		end = add_walked_frame(builder, i, &mapping);
	/* A chain of frame pointers has no root of its own; it is whole if it has led to one. */
	if (is_chain && builder->depth > first && last_rule(builder).kind == RULE_ROOT)
		return WALK_REACHED_ROOT;
	return end ?: walked->end;
}

static bool locate_for_walk(void *data, struct process_address address, struct frame *frame)
{
	struct builder *builder = data;
	const struct thread_capture *thread = builder->thread;
	struct mapping *mapping = locate(builder, address, frame);
	if (mapping && thread->observer)
		thread->observer->passed(thread->observer_data, builder->process, mapping, frame);
	return mapping != NULL;
}

static bool propose(void *data, const struct cursor *cursor, bool has_file, unsigned *turn,
		    struct proposal *proposal)
{
	struct builder *builder = data;
	struct jit_process *jit = builder->process->jit;
	if (!jit)
		return false;
	if (!*turn) {
		*turn = 1;
		if (!has_file &&
		    managed_stack_propose(builder->context, builder->thread, cursor, proposal))
			return true;
	}
	unsigned jit_turn = *turn - 1;
	bool has_rule = jit_rules_propose(jit, cursor, has_file, &jit_turn, proposal);
	*turn = jit_turn + 1;
	return has_rule;
}

static void confirm(void *data, const struct cursor *cursor, const struct proposal *proposal)
{
	const struct thread_capture *thread = ((struct builder *)data)->thread;
	if (thread->observer)
		thread->observer->proved(thread->observer_data, thread->process, cursor, proposal);
}

static bool may_return_to(void *data, uint64_t ip)
{
	struct jit_process *jit = ((struct builder *)data)->process->jit;
	return !jit || jit_rules_may_return_to(jit, ip);
}

static bool step_in_engine(void *data, struct own_steps *steps)
{
	struct builder *builder = data;
	return builder->engine.engine && engine_stack_step(&builder->engine, steps);
}

static void note_guess(void *data, const struct frame *frame)
{
	const struct thread_capture *thread = ((struct builder *)data)->thread;
	struct stack_context *context = ((struct builder *)data)->context;
	if (context->has_noted_guesses && !thread->has_crashed)
		return;
	context->has_noted_guesses = true;
	notes_add(context->notes,
		  "callers of code such as %s+0x%" G_GINT64_MODIFIER "x are uncertain: it has no "
		  "unwind information, and its instructions lead to no caller. profd went by the "
		  "frame pointer, which can skip frames.\n"
		  "Build it with -fasynchronous-unwind-tables.",
		  basename(image_facts(frame->image)->path), frame->offset);
}

static void note_old_stack(void *data, const struct frame *frame)
{
	struct stack_context *context = ((struct builder *)data)->context;
	if (context->has_noted_old_stacks)
		return;
	context->has_noted_old_stacks = true;
	notes_add(context->notes,
		  "the Go callers of C code in %s are uncertain: a callback can move a goroutine's "
		  "stack, and perf may then find another goroutine's callers in the old one.\n"
		  "Record with sudo or through the service, for the bpf collector.",
		  basename(image_facts(frame->image)->path));
}

static enum walk_end add_walk(struct builder *builder)
{
	static const struct running_code running_code = { propose, confirm, may_return_to,
							  step_in_engine };
	const struct thread_capture *thread = builder->thread;
	struct walk walk = {
		.rules = builder->context->rules,
		.locate = locate_for_walk,
		.running_code = &running_code,
		.locate_data = builder,
		.memory = thread->memory,
		.chain = thread->chain,
		/* A JVM starts in a frame with an untouched page, and its memory is read anyway. */
		.later_memory = builder->engine.engine ? builder->process->memory : NULL,
		.frame_pointers_only = builder->context->frame_pointers_only,
		.starts_at_caller = thread->starts_at_caller,
		.has_crashed = thread->has_crashed,
		.guessed = note_guess,
		.doubted = note_old_stack,
	};
	/* In code without CFI, the source has made its last step by a rule that is only likely. */
	if (thread->walked.frames.count && thread->starts_at_caller && !builder->is_in_engine &&
	    !last_rule(builder).kind &&
	    !walk_may_return_to(&walk, thread->registers->values[REGISTER_IP]))
		return WALK_NO_RULE;
	uint32_t count;
	enum walk_end end = walk_stack(&walk, thread->registers, builder->frames + builder->depth,
				       room_left(builder), &count);
	bool is_between_programs = thread->may_be_in_exec && end == WALK_NO_MAPPING && !count &&
				   thread->kernel.count && !thread->walked.frames.count;
	builder->depth += count;
	return is_between_programs ? WALK_REACHED_ROOT : end;
}

static void drop_agent_frames(struct builder *builder)
{
	uint32_t kept = 0;
	for (uint32_t i = 0; i < builder->depth; i++) {
		const struct image *image = builder->frames[i].image;
		const char *name = image ? strrchr(image_facts(image)->path, '/') : NULL;
		if (!name || !g_str_has_prefix(name, "/libprofd-"))
			builder->frames[kept++] = builder->frames[i];
	}
	builder->depth = kept;
}

struct stack *stack_build(struct stack_context *context, const struct thread_capture *thread)
{
	struct process *process = thread->process;
	struct builder builder = { context, thread, process, context->frames,
				   .knows_mappings = thread->time >= process->read_time };
	process->stack_time = thread->time;
	if (builder.knows_mappings)
		builder.engine =
			(struct engine_stack){ engine_stack_find(context, process, thread->time),
					       thread, locate_plainly, &builder,
					       thread->walked.engine_count };
	if (process->jit && builder.knows_mappings)
		runtime_watch_meet(context->runtimes, process, thread->time);

	enum walk_end end = add_kernel_frames(&builder) ?: add_walked_frames(&builder);
	if (!end)
		end = thread->registers->values[REGISTER_IP] || thread->has_crashed ||
				      thread->walked.frames.count
			      ? add_walk(&builder)
			      : WALK_REACHED_ROOT;
	if (process->closed_memory)
		closed_memory_tell_of_failure(process, context->notes);
	if (thread->is_in_agent)
		drop_agent_frames(&builder);
	/* A root moves onto its own code, where no call lies before that. */
	struct rule root = end == WALK_REACHED_ROOT && builder.depth ? last_rule(&builder)
								     : (struct rule){ 0 };
	if (root.kind == RULE_ROOT)
		builder.frames[builder.depth - 1].offset += root.cfa_offset;
	/* The walk may have stopped short of the runtime, as in libffi with no frame pointer. */
	if (end != WALK_REACHED_ROOT && thread->is_still && !process->has_sought_runtime)
		managed_stack_find_runtime(context, process);
	struct stack *stack = process->runtime_file || thread->managed
				      ? managed_stack_finish(context, thread, builder.depth, end)
				      : stack_new(builder.frames, builder.depth, end);
	return builder.engine.engine ? stack_hold_functions(stack) : stack;
}

void stack_context_init(struct stack_context *context)
{
	context->rules = rule_store_new(runtime_unwinder_of);
	context->jit = jit_store_new(context->processes, context->notes);
	context->runtimes = runtime_watch_new(context->jit);
	context->managed = managed_store_new(runtime_detect);
	context->engines = engine_store_new(context->processes, context->managed, context->notes);
	context->frames = g_new(struct frame, context->max_depth);
}

void stack_context_clear(struct stack_context *context)
{
	g_free(context->frames);
	g_free(context->mixed_frames);
	g_free(context->managed_walk);
	g_free(context->managed_frames);
	engine_store_free(context->engines);
	managed_store_free(context->managed);
	runtime_watch_free(context->runtimes);
	jit_store_free(context->jit);
	rule_store_free(context->rules);
}
