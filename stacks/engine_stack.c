/* Finds a process's engine, has it step through its code, and turns what it gives into frames. */
#include "stacks/engine_stack.h"

#include "base/clock.h"
#include "stacks/managed_stack.h"
#include "stacks/runtimes/table.h"

/* A fork on its way to an exec runs none of the engine's code, and has lost its memory by the time
 * that it is read. Its frames are those of its parent's thread. */
#define LONGEST_WAY_TO_EXEC SECOND

static engine_set engine_of_name(const char *path)
{
	const struct managed_reader *reader = runtime_reader_of_name(path);
	return reader && reader->engine ? 1u << reader->kind : 0;
}

engine_set engines_in_scope(const struct scope *scope)
{
	engine_set found = 0;
	for (unsigned i = 0; !scope->starts_at_exec && i < scope->pid_count; i++) {
		g_autofree char *maps = procfs_read(NULL, "%d/maps", scope->pids[i]);
		for (struct maps_reader each = { .rest = maps }; maps_reader_next(&each);)
			found |= engine_of_name(each.file.path);
	}
	return found;
}

static struct engine *find_own(struct stack_context *context, struct process *process)
{
	const struct address_space *space = &process->space;
	if (process->mappings_at_engine_search == space->mappings->len)
		return process->engine;
	process->mappings_at_engine_search = space->mappings->len;
	for (guint i = 0; !process->engine && i < space->mappings->len; i++)
		if (!address_space_at(space, i)->has_no_runtime &&
		    engine_of_name(address_space_at(space, i)->file.path))
			managed_stack_meet_mapping(context, process, i);
	return process->engine;
}

struct engine *engine_stack_find(struct stack_context *context, struct process *process,
				 uint64_t time)
{
	struct engine *own = find_own(context, process);
	if (!own || !process->is_forked || time == CAPTURED_NOW ||
	    clock_since_boot(time) > process->start_time + LONGEST_WAY_TO_EXEC)
		return own;
	struct process *parent = process_table_find(context->processes, process->parent_pid);
	return parent && parent->engine && parent->engine->file == own->file ? parent->engine : own;
}

void engine_stack_prepare(struct stack_context *context, const struct scope *scope)
{
	g_autoptr(GPtrArray) processes = process_table_list(context->processes);
	for (guint i = 0; i < processes->len; i++) {
		struct engine *engine = find_own(context, processes->pdata[i]);
		if (engine && scope->kind == SCOPE_PROCESSES)
			engine_is_ready(engine);
	}
}

enum walk_end engine_stack_name(const struct engine_stack *walk, const struct engine_frame *raw,
				uint64_t address, struct frame *frame)
{
	const struct thread_capture *thread = walk->thread;
	struct process_address where = { address };
	if (!walk->engine || !engine_is_ready(walk->engine))
		return WALK_NO_RULE;
	if (raw->identity ? !process_locate(thread->process, where, frame)
			  : !walk->locate(walk->locate_data, where, frame))
		return WALK_NO_MAPPING;
	/* A library may have been loaded where the engine's code was expected. */
	if (!engine_may_own(walk->engine, frame)) {
		engine_update_code(walk->engine);
		return WALK_NO_RULE;
	}
	if (raw->identity)
		*frame = engine_name(walk->engine, raw,
				     thread->is_still ? CAPTURED_NOW : thread->time);
	return WALK_GOES_ON;
}

static enum walk_end end_of_run(enum engine_step step)
{
	static const enum walk_end ends[] = { [ENGINE_GOES_ON] = WALK_TOO_DEEP,
					      [ENGINE_LOST] = WALK_NO_RULE,
					      [ENGINE_UNREADABLE] = WALK_UNREADABLE };
	return ends[step];
}

bool engine_stack_step(struct engine_stack *walk, struct own_steps *steps)
{
	const struct thread_capture *thread = walk->thread;
	struct cursor *cursor = steps->cursor;
	struct frame first;
	if (!process_locate(thread->process, (struct process_address){ cursor_address(cursor) },
			    &first) ||
	    !engine_may_own(walk->engine, &first) || !engine_is_ready(walk->engine))
		return false;
	struct engine_run run = {
		.sample = { thread->time, .thread = thread->tid, .is_late = !thread->is_still },
		.cursor = *cursor,
		.file_address = first.image == walk->engine->file->image
					? first.offset + cursor->is_caller
					: 0,
		.has_registers = thread->registers->known == ALL_REGISTERS && !cursor->is_caller &&
				 cursor->sp == thread->registers->values[REGISTER_SP],
		.steps = steps->is_first_frame ? 0 : walk->steps,
		.room = steps->room,
	};
	memcpy(run.sample.registers, thread->registers->values, sizeof(run.sample.registers));
	const struct stepped_frame *found;
	enum engine_step step = engine_run(walk->engine, &run, thread->memory, &found);
	if (!thread->is_still)
		engine_hurry(walk->engine);
	if (step == ENGINE_FOREIGN && run.cursor.sp == cursor->sp && run.cursor.ip == cursor->ip)
		return false;
	walk->steps = run.steps;
	*cursor = run.cursor;
	for (steps->count = 0; steps->count < run.count; steps->count++, found++) {
		struct frame *frame = &steps->frames[steps->count];
		steps->end = engine_stack_name(walk, &found->raw, found->address, frame);
		if (steps->end)
			return true;
		if (frame_has_sp(frame))
			frame->sp = (uint32_t)found->sp;
	}
	steps->end = end_of_run(step);
	return true;
}
