/* Joins the runtimes' readers of tasks to the unwinder, and words their failures. */
#include "stacks/task_set.h"

#include <errno.h>

#include "stacks/managed_stack.h"
#include "stacks/runtimes/table.h"

static struct stack *unwind(struct task_scene *scene, const struct registers *registers,
			    bool starts_at_caller, struct target_memory *memory)
{
	struct stack_context *context = ((struct task_set *)scene)->context;
	struct thread_capture task = { .process = scene->process,
				       .time = CAPTURED_NOW,
				       .registers = registers,
				       .memory = memory,
				       .starts_at_caller = starts_at_caller };
	/* A task has no frame pointer to start from. */
	bool frame_pointers_only = context->frame_pointers_only;
	context->frame_pointers_only = false;
	struct stack *stack = stack_build(context, &task);
	context->frame_pointers_only = frame_pointers_only;
	return stack;
}

static void set_free(void *data)
{
	struct task_set *set = data;
	set->type->free(set->reader);
	g_hash_table_unref(set->scene.groups);
	thread_unref(set->holder);
	g_free(set);
}

GPtrArray *task_sets_new(void)
{
	return g_ptr_array_new_with_free_func(set_free);
}

static bool has_type(const GPtrArray *sets, const struct task_reader_type *type)
{
	for (guint i = 0; i < sets->len; i++)
		if (((const struct task_set *)sets->pdata[i])->type == type)
			return true;
	return false;
}

static void open_set(GPtrArray *sets, const struct task_reader_type *type,
		     struct stack_context *context, struct process *process)
{
	g_autofree struct task_set *set = g_new(struct task_set, 1);
	*set = (struct task_set){ { process, context->managed, context->rules, context->max_depth,
				    .unwind = unwind },
				  type,
				  .context = context };
	set->reader = type->open(&set->scene);
	if (!set->reader)
		return;
	set->scene.groups = task_groups_new();
	set->holder = thread_new(process, 0, type->plural);
	set->holder->holds_tasks = true;
	g_ptr_array_add(sets, g_steal_pointer(&set));
}

void task_sets_find(GPtrArray *sets, struct stack_context *context, struct process *process)
{
	/* Most runtimes are so found before any stack has passed through them. */
	if (!sets->len && process->space.mappings->len && !process->runtime_file) {
		managed_stack_meet_mapping(context, process, 0);
		if (!process->has_sought_runtime)
			managed_stack_find_runtime(context, process);
	}
	for (const struct runtime *const *each = runtimes; *each; each++)
		if ((*each)->tasks && !has_type(sets, (*each)->tasks))
			open_set(sets, (*each)->tasks, context, process);
}

static bool is_closed(struct process *process)
{
	errno = 0;
	return !target_memory_read(process->memory, 0, &(char){ 0 }, 1) && errno == EPERM;
}

static void give_up(struct task_set *set, const char *cause, const char *cure)
{
	set->is_given_up = true;
	notes_add(set->context->notes, "the %s of pid %d are missing, since %s.\n%s",
		  set->type->plural, set->scene.process->pid, cause, cure);
}

void task_set_read(struct task_set *set, uint64_t budget)
{
	struct task_scene *scene = &set->scene;
	if (!set->has_been_read && is_closed(scene->process))
		give_up(set, "profd may not read its memory",
			"Run as its user, or as root without the service.");
	set->has_been_read = true;
	scene->budget = budget;
	scene->deadline = 0;
	scene->is_late = false;
	if (set->is_given_up)
		return;
	set->type->read(set->reader);
	if (scene->problem)
		give_up(set, scene->problem, "Use another build of it, or a later profd.");
	if (scene->has_too_many && !set->has_noted_limit)
		notes_add(set->context->notes,
			  "some %s of pid %d have no frames: it has more than profd can follow.\n"
			  "They still count, up to a million.",
			  set->type->plural, scene->process->pid);
	set->has_noted_limit |= scene->has_too_many;
}
