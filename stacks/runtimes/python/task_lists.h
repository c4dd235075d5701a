/* Finds the tasks that asyncio.all_tasks() goes through, in every interpreter and thread. */
#pragma once

#include "stacks/runtimes/python/objects.h"
#include "stacks/runtimes/tasks/reader.h"
#include "stacks/target/page_cache.h"

/* The lists change as they are read, so @task may be any address. Returns false for one that it
 * has had in this reading, or where it can take no more. */
typedef bool task_visitor(void *data, uint64_t task);

struct task_lists;

/* The arguments must outlive it. */
struct task_lists *task_lists_new(struct task_scene *scene, struct python_objects *objects,
				  struct page_cache *cache);
void task_lists_free(struct task_lists *lists);

/* Sets the scene's problem where asyncio is there, and its lists are not as expected. */
void task_lists_read(struct task_lists *lists, task_visitor *visit, void *data);

/* A fork has copies of its parent's tasks, which nothing will ever run. So for a process that has
 * made no exec since, this is the set of the event loops that it has itself been seen to run. For
 * any other it is NULL. */
GHashTable *task_lists_own_loops(const struct task_lists *lists);
/* Whether the last reading has added one. */
bool task_lists_has_new_loop(const struct task_lists *lists);
