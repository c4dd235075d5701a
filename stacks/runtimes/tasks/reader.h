/* The interface of a runtime that runs many tasks on few threads. Its reader finds the tasks that
 * no thread is running, while the process goes on. */
#pragma once

#include "base/clock.h"
#include "base/notes.h"
#include "stacks/arch/registers.h"
#include "stacks/runtimes/managed/store.h"
#include "stacks/runtimes/tasks/groups.h"
#include "stacks/target/process.h"
#include "stacks/unwind/rule_table.h"

/* Of one kind, in one process. */
#define MOST_TASKS 1000000

/* What a reader works with, and where it leaves its findings. It outlives the reader. */
struct task_scene {
	struct process *process;
	struct managed_store *managed;
	struct rule_store *rules;
	uint32_t max_depth;
	/* It is for a dump: names are wanted, and no later reading can find what this one misses.
	 */
	bool is_for_dump;
	/* As stack_build(), from the ip and the sp alone. */
	struct stack *(*unwind)(struct task_scene *scene, const struct registers *registers,
				bool starts_at_caller, struct target_memory *memory);

	GHashTable *groups;
	/* See task_scene_has_time(). */
	uint64_t budget, deadline;
	bool is_late;
	/* Set where no task can be read: why, in static words that follow "since". */
	const char *problem;
	/* Set where there are more than can be read. */
	bool has_too_many;
};

/* Asked before each piece of work on stacks. The budget runs from the first, so that a long search
 * for changes cannot use it up. A task that stays unread keeps its group, or has one without
 * frames. */
static inline bool task_scene_has_time(struct task_scene *scene)
{
	if (scene->is_late)
		return false;
	uint64_t now = clock_read(CLOCK_THREAD_CPUTIME_ID);
	scene->deadline = scene->deadline ?: now + scene->budget;
	scene->is_late = now > scene->deadline;
	return !scene->is_late;
}

/* One task, for a dump. */
struct listed_task {
	struct task_group *group;
	/* The runtime's number for it, or 0. */
	uint64_t id;
	/* Its name, and that of the task that it awaits; or NULL. To be freed. */
	char *name, *awaited;
};

struct task_reader_type {
	/* What one is called, and several. */
	const char *singular, *plural;
	/* NULL unless the files in which the process has been seen so far hold this runtime.
	 * Reads no memory. */
	void *(*open)(struct task_scene *scene);
	/* Moves each task that has changed to its present group, or out of all. */
	void (*read)(void *reader);
	/* Appends a struct listed_task for each task that is in a group. */
	void (*list)(void *reader, GArray *tasks);
	void (*free)(void *reader);
};
