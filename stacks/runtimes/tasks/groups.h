/* Tasks that wait in the same place count as one group, so that a crowd costs as much as one. */
#pragma once

#include "stacks/stack.h"

struct task_group {
	struct stack *stack;
	/* They wait only for a thread to run them. */
	bool is_runnable;
	/* Why they wait, in the runtime's words; or NULL. */
	char *reason;
	uint32_t members;

	/* Room for whoever counts their time. Zero at first. */
	uint32_t counted_members;
	uint64_t counted_time, counted_round;
};

/* A set of struct task_group, which it owns. */
GHashTable *task_groups_new(void);

/* Finds or adds one. Takes @stack. */
struct task_group *task_groups_find(GHashTable *groups, struct stack *stack, bool is_runnable,
				    const char *reason);

/* Moves a task from the group at @own to @group. Either may be NULL. */
static inline void task_move(struct task_group **own, struct task_group *group)
{
	if (*own)
		(*own)->members--;
	if (group)
		group->members++;
	*own = group;
}
