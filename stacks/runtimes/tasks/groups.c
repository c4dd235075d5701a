/* Interns groups by their frames, state and reason. */
#include "stacks/runtimes/tasks/groups.h"

#include "stacks/runtimes/managed/frames.h"

static guint hash_group(const void *data)
{
	const struct task_group *group = data;
	uint64_t hash = group->is_runnable;
	for (uint32_t i = 0; i < group->stack->depth; i++)
		hash = identity_mix(hash, group->stack->frames[i].offset);
	return (guint)hash;
}

static gboolean is_same_group(const void *left, const void *right)
{
	const struct task_group *a = left, *b = right;
	if (a->is_runnable != b->is_runnable || a->stack->depth != b->stack->depth ||
	    a->stack->end != b->stack->end || g_strcmp0(a->reason, b->reason) != 0)
		return FALSE;
	for (uint32_t i = 0; i < a->stack->depth; i++)
		if (!frame_equal(&a->stack->frames[i], &b->stack->frames[i]))
			return FALSE;
	return TRUE;
}

static void group_free(void *data)
{
	struct task_group *group = data;
	stack_unref(group->stack);
	g_free(group->reason);
	g_free(group);
}

GHashTable *task_groups_new(void)
{
	return g_hash_table_new_full(hash_group, is_same_group, group_free, NULL);
}

struct task_group *task_groups_find(GHashTable *groups, struct stack *stack, bool is_runnable,
				    const char *reason)
{
	struct task_group wanted = { stack, is_runnable,
				     .reason = is_runnable ? NULL : (char *)reason };
	struct task_group *group = g_hash_table_lookup(groups, &wanted);
	if (group) {
		stack_unref(stack);
		return group;
	}
	group = g_memdup2(&wanted, sizeof(wanted));
	group->reason = g_strdup(wanted.reason);
	g_hash_table_add(groups, group);
	return group;
}
