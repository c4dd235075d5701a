/* Finds a process's runtime, checks or reads a thread's managed frames, and adds them. */
#include "stacks/managed_stack.h"

#include <linux/futex.h>

#include "stacks/runtimes/engine/store.h"
#include "stacks/runtimes/jit/process.h"
#include "stacks/runtimes/managed/interleave.h"
#include "stacks/runtimes/table.h"

void managed_stack_meet(struct stack_context *context, struct process *process,
			struct mapping *mapping, const struct frame *frame)
{
	if (!frame->image)
		return;
	struct runtime_file *file = managed_store_file(context->managed, frame->image);
	mapping->has_no_runtime = !file && !image_facts(frame->image)->problem;
	if (!file)
		return;
	if (file->problem)
		runtime_file_note_problem(file, file->problem, context->notes);
	if (file->reader->engine) {
		engine_store_add(context->engines, process, file);
		return;
	}
	process->runtime_file = file;
	process->runtime_bias = mapping->bias;
}

void managed_stack_meet_mapping(struct stack_context *context, struct process *process, guint index)
{
	struct frame frame;
	struct mapping *mapping = process_locate(
		process, address_space_at(&process->space, index)->file.start, &frame);
	managed_stack_meet(context, process, mapping, &frame);
}

struct runtime_instance managed_stack_instance(const struct process *process)
{
	if (process->runtime_file->problem)
		return (struct runtime_instance){ .kind = NO_RUNTIME };
	struct runtime_instance instance = process->runtime_file->instance;
	instance.anchor -= process->runtime_bias;
	instance.code_start -= process->runtime_bias;
	return instance;
}

bool managed_stack_find_runtime(struct stack_context *context, struct process *process)
{
	process->has_sought_runtime = true;
	for (guint i = 0; !process->runtime_file && i < process->space.mappings->len; i++)
		if (runtime_reader_of_name(address_space_at(&process->space, i)->file.path))
			managed_stack_meet_mapping(context, process, i);
	return process->runtime_file != NULL;
}

bool managed_stack_propose(struct stack_context *context, const struct thread_capture *thread,
			   const struct cursor *cursor, struct proposal *proposal)
{
	struct process *process = thread->process;
	if (!process->has_sought_runtime)
		managed_stack_find_runtime(context, process);
	struct runtime_file *file = process->runtime_file;
	struct own_code_question question = { file, process, context->rules, thread->memory,
					      cursor };
	return file && !file->problem && file->reader->propose_rule &&
	       file->reader->propose_rule(&question, proposal);
}

/* Code that the runtime itself calls is its own. One that lists its code may yet name it. */
static void name_own_code(struct process *process, struct frame *frames, uint32_t depth)
{
	const struct runtime_file *file = process->runtime_file;
	bool is_own = false;
	for (uint32_t i = depth; file->reader->own_code_name && i-- > 0;)
		if (frames[i].kind != FRAME_JIT)
			is_own = frames[i].image == file->image;
		else if (is_own)
			jit_process_claim_frame(process->jit, file->reader->own_code_name,
						&frames[i]);
}

/* A walk may end before it reaches the runtime, whose code lies just below its anchor. */
static void meet_at_anchor(struct stack_context *context, struct process *process, uint64_t anchor)
{
	guint past = address_space_first_past(&process->space, anchor);
	if (past)
		managed_stack_meet_mapping(context, process, past - 1);
}

static bool has_frame_in(const struct frame *frames, uint32_t count, const struct image *image)
{
	while (count && frames[count - 1].image != image)
		count--;
	return count > 0;
}

static void read_thread(struct stack_context *context, const struct thread_capture *thread,
			struct interleaving *input)
{
	struct process *process = thread->process;
	uint32_t room = MIN(context->max_depth, MOST_MANAGED_FRAMES);
	if (!context->managed_walk) {
		context->managed_walk = g_new0(struct managed_walk, 1);
		context->managed_frames = g_new(struct managed_frame, room);
	}
	struct managed_walk *walk = context->managed_walk;
	walk->instance = managed_stack_instance(process);
	walk->thread_pointer = thread->registers->thread_pointer;
	walk->sp = thread->registers->values[REGISTER_SP];
	uint32_t depth = input->native_count;
	while (depth && !frame_has_sp(&input->native[depth - 1]))
		depth--;
	walk->stack_size = depth ? input->native[depth - 1].sp - (uint32_t)walk->sp : 0;
	walk->process_salt = identity_mix(process->start_time + process->exec_count, process->pid);
	pid_t own_tid = walk->thread_pointer ? 0 : task_own_id(process->pid, thread->tid);
	managed_store_read_thread(context->managed, input->file->reader, walk, process->memory,
				  own_tid, context->managed_frames, room);
	input->thread = &walk->thread;
	input->frames = context->managed_frames;
}

/* Only futex() is given an address in the lock. A thread that wakes another often loses its CPU in
 * that call, with the lock just taken or released. */
static bool awaits_lock(const struct managed_thread *managed, const struct registers *call)
{
	return call &&
	       call->values[system_call_registers[0]] - managed->lock_start < managed->lock_size &&
	       ((int)call->values[system_call_registers[1]] & FUTEX_CMD_MASK) != FUTEX_WAKE;
}

static enum gil_state gil_state_of(const struct managed_thread *managed,
				   const struct thread_capture *thread)
{
	if (!managed || !managed->lock_size)
		return GIL_UNKNOWN;
	if (awaits_lock(managed, thread->call))
		return GIL_AWAITED;
	return managed->holds_lock ? GIL_HELD : GIL_RELEASED;
}

static void note_running_thread(struct stack_context *context, const struct runtime_file *file)
{
	context->has_noted_missing_frames = true;
	notes_add(context->notes,
		  "%s's functions are missing where a thread was running: perf cannot take them at "
		  "the instant of a sample.\n"
		  "Run with sudo or through the service, or allow stops with `--collector ptrace`.",
		  file->reader->title);
}

struct stack *managed_stack_finish(struct stack_context *context,
				   const struct thread_capture *thread, uint32_t depth,
				   enum walk_end end)
{
	struct process *process = thread->process;
	const struct managed_thread *given = thread->managed;
	if (!process->runtime_file && given && thread->time >= process->read_time)
		meet_at_anchor(context, process, given->anchor);
	struct runtime_file *file = process->runtime_file;
	bool is_in_runtime = file && has_frame_in(context->frames, depth, file->image);
	if (!file || (!is_in_runtime && end == WALK_REACHED_ROOT && !context->frame_pointers_only))
		return stack_new(context->frames, depth, end);

	if (process->jit && !jit_process_has_source(process->jit))
		name_own_code(process, context->frames, depth);
	struct interleaving input = { context->managed,
				      context->rules,
				      file,
				      context->frames,
				      depth,
				      end,
				      .is_chain = context->frame_pointers_only };
	input.has_crashed_in_callee =
		thread->has_crashed && depth && context->frames[0].image != file->image;
	struct runtime_instance instance = managed_stack_instance(process);
	if (given && given->anchor == instance.anchor && given->kind == instance.kind &&
	    given->version == instance.version) {
		input.thread = given;
		input.frames = thread->managed_frames;
	} else if (thread->is_still && !file->problem) {
		read_thread(context, thread, &input);
	} else if (thread->needs_instance) {
		*thread->needs_instance = given || (is_in_runtime && !file->problem);
	}
	if (file->problem)
		return stack_new(context->frames, depth, end);

	context->mixed_frames = context->mixed_frames ?: g_new(struct frame, context->max_depth);
	bool lacks_frames;
	end = interleave(&input, context->mixed_frames, context->max_depth, &depth, &lacks_frames);
	if (lacks_frames && thread->cannot_take_managed && !context->has_noted_missing_frames)
		note_running_thread(context, file);
	struct stack *stack = stack_hold_functions(stack_new(context->mixed_frames, depth, end));
	stack->gil = gil_state_of(input.thread, thread);
	return stack;
}
