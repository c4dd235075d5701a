/* Reads each kind of task once, and keeps each group's frames as a thread's are kept. */
#include "daemon/snapshot/tasks.h"

#include "analysis/profile/order.h"
#include "stacks/task_set.h"

/* Only damaged memory takes so long. The tasks that are left have no frames. */
#define PATIENCE (30 * SECOND)

static void member_clear(void *data)
{
	struct listed_task *task = data;
	g_free(task->name);
	g_free(task->awaited);
}

static void tasks_free(void *data)
{
	struct snapshot_tasks *tasks = data;
	thread_unref(tasks->common.sample.thread);
	g_ptr_array_unref(tasks->common.frames);
	g_array_unref(tasks->members);
	g_free(tasks->reason);
	g_free(tasks);
}

static struct snapshot_tasks *add_group(struct snapshot *snapshot, const struct task_set *set,
					const struct task_group *group)
{
	struct snapshot_tasks *tasks = g_new(struct snapshot_tasks, 1);
	*tasks = (struct snapshot_tasks){
		.common.frames = g_ptr_array_new(),
		.kind = set->type->singular,
		.reason = g_strdup(group->reason),
		.members = g_array_new(FALSE, FALSE, sizeof(struct listed_task)),
	};
	g_array_set_clear_func(tasks->members, member_clear);
	struct sample sample = sample_of(thread_ref(set->holder), 0);
	sample.stack = group->stack;
	sample.state = THREAD_SLEEPING;
	snapshot_take_sample(snapshot, &tasks->common, &sample);
	if (group->is_runnable)
		tasks->common.sample.state = THREAD_RUNNABLE;
	g_ptr_array_add(snapshot->tasks, tasks);
	return tasks;
}

/* So Task-9 comes before Task-10. */
static int compare_members(const void *left, const void *right)
{
	const struct listed_task *a = left, *b = right;
	return COMPARE(a->id, b->id) ?: strverscmp(a->name ?: "", b->name ?: "");
}

static int compare_groups(const void *left, const void *right)
{
	const struct snapshot_tasks *a = *(void *const *)left, *b = *(void *const *)right;
	return COMPARE(a->members->len, b->members->len);
}

static void read_set(struct snapshot *snapshot, struct task_set *set)
{
	set->scene.is_for_dump = true;
	task_set_read(set, PATIENCE);
	g_autoptr(GArray) listed = g_array_new(FALSE, FALSE, sizeof(struct listed_task));
	set->type->list(set->reader, listed);
	g_array_sort(listed, compare_members);
	g_autoptr(GHashTable) groups = g_hash_table_new(NULL, NULL);
	for (guint i = 0; i < listed->len; i++) {
		struct listed_task *task = &g_array_index(listed, struct listed_task, i);
		struct task_group *group = g_steal_pointer(&task->group);
		struct snapshot_tasks *tasks =
			g_hash_table_lookup(groups, group) ?: add_group(snapshot, set, group);
		g_hash_table_insert(groups, group, tasks);
		g_array_append_val(tasks->members, *task);
	}
}

void snapshot_read_tasks(struct snapshot *snapshot)
{
	snapshot->tasks = g_ptr_array_new_with_free_func(tasks_free);
	g_autoptr(GPtrArray) sets = task_sets_new();
	task_sets_find(sets, &snapshot->capture->stacks, snapshot->process);
	for (guint i = 0; i < sets->len; i++)
		read_set(snapshot, sets->pdata[i]);
	g_ptr_array_sort(snapshot->tasks, compare_groups);
	if (!sets->len)
		snapshot_note(snapshot,
			      "there are no tasks to show: it runs neither Go nor a Python "
			      "that profd can read.\nLeave out --tasks.");
}
