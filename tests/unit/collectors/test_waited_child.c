/* Which child a wait is on, while made processes come and go, against a search of all of them. */
#include <unistd.h>

#include "base/clock.h"
#include "collectors/wait_object.h"
#include "collectors/wall/wait_objects.h"
#include "tests/unit/suite.h"

/* Above every real pid. */
#define FIRST_PID (1 << 23)
#define PIDS 12

static const struct process *only_child(struct process_table *table, pid_t parent)
{
	const struct process *found = NULL;
	g_autoptr(GPtrArray) all = process_table_list(table);
	for (guint i = 0; i < all->len; i++) {
		const struct process *each = all->pdata[i];
		if (each->parent_pid != parent || each->has_ended)
			continue;
		if (found)
			return NULL;
		found = each;
	}
	return found;
}

static pid_t any_pid(GRand *random)
{
	return FIRST_PID + g_rand_int_range(random, 0, PIDS);
}

static void change(struct process_table *table, GRand *random, uint64_t time)
{
	pid_t pid = any_pid(random), parent = any_pid(random);
	if (parent == pid || !process_table_find(table, parent))
		parent = getpid();
	int choice = g_rand_int_range(random, 0, 4);
	if (choice == 0)
		process_table_exit(table, pid, pid, time);
	else if (choice == 1)
		process_table_exec(table, pid, g_rand_boolean(random) ? "cc1" : "ld", time);
	else
		process_table_fork(table, parent, parent, pid, pid, time);
	process_table_sweep(table, time);
}

START_TEST(a_wait_for_any_child_names_the_only_one)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(_i);
	g_autoptr(process_table) table = process_table_new(&(struct scope){ 0 }, NULL);
	process_table_thread(table, getpid(), getpid());
	struct wait_objects *objects = wait_objects_new(table);
	unsigned named = 0;
	for (uint64_t turn = 1; turn < 2000; turn++) {
		change(table, random, clock_now() + turn * 100 * MILLISECOND);
		struct process *parent = process_table_find(table, any_pid(random));
		if (!parent)
			continue;
		struct sample sample = { .thread = &(struct thread){ .process = parent },
					 .state = THREAD_SLEEPING,
					 .system_call = "wait4" };
		const struct wait_object *object = wait_objects_find(
			objects, &sample, (struct wait_call){ 0, ON_CHILD }, NULL);
		const struct process *child = only_child(table, parent->pid);
		ck_assert_int_eq(object->peer_pid, child ? child->pid : 0);
		ck_assert_pstr_eq(object->peer, child ? child->name : NULL);
		named += child != NULL;
	}
	ck_assert_uint_gt(named, 100);
	wait_objects_free(objects);
}

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_wait_for_any_child_names_the_only_one, 0, 3);
}
