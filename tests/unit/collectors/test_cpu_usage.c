/* The CPU time of real processes: one user's in a cgroup, for which a folder with a list stands in,
 * and that of an orphan. */
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "collectors/cpu_usage.h"
#include "tests/unit/suite.h"

#define WORK (100 * MILLISECOND)

/* It computes for WORK each time that it is continued. */
static pid_t start_worker(void)
{
	pid_t pid = fork();
	if (pid) {
		waitpid(pid, NULL, WUNTRACED);
		return pid;
	}
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (;;) {
		raise(SIGSTOP);
		uint64_t goal = clock_read(CLOCK_THREAD_CPUTIME_ID) + WORK;
		while (clock_read(CLOCK_THREAD_CPUTIME_ID) < goal)
			continue;
	}
}

static void work(pid_t pid)
{
	kill(pid, SIGCONT);
	waitpid(pid, NULL, WUNTRACED);
}

static void list(const char *path, pid_t pid, struct process_table *table)
{
	g_autofree char *text = g_strdup_printf("%d\n", pid);
	ck_assert(g_file_set_contents(path, text, -1, NULL));
	process_table_read_scope(table);
}

START_TEST(only_the_owners_time_inside_the_cgroup_counts)
{
	g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
	g_autofree char *path = g_build_filename(folder, "cgroup.procs", NULL);
	struct scope scope = { SCOPE_CGROUP, .cgroup = folder, .is_for_owner = true,
			       .owner = geteuid() + _i };
	g_autoptr(image_store) images = image_store_new(NULL);
	g_autoptr(process_table) table = process_table_new(&scope, images);
	struct cpu_usage *usage = cpu_usage_new(&scope, table, false);
	pid_t pid = start_worker();

	work(pid);
	list(path, pid, table);
	cpu_usage_read(usage);
	work(pid);
	cpu_usage_read(usage);
	list(path, 0, table);
	work(pid);
	uint64_t used = cpu_usage_read(usage).used;

	cpu_usage_free(usage);
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
	remove(path);
	remove(folder);
	ck_assert_double_eq_tol((double)used, _i ? 0 : WORK, _i ? 1 : 0.4 * WORK);
}

enum fate { REAPED_BY_STRANGER, LEFT_AS_ZOMBIE, REAPED_BY_TARGET, FATES };

/* Its second piece of work comes after the last reading that finds it alive. */
START_TEST(the_last_time_of_a_process_counts_once)
{
	pid_t pid = start_worker(), pids[] = { pid, getpid() };
	struct scope scope = { SCOPE_PROCESSES, .pids = pids,
			       .pid_count = 1 + (_i == REAPED_BY_TARGET) };
	g_autoptr(image_store) images = image_store_new(NULL);
	g_autoptr(process_table) table = process_table_new(&scope, images);
	process_table_read_scope(table);
	struct cpu_usage *usage = cpu_usage_new(&scope, table, false);
	struct process *process = process_table_find(table, pid);

	work(pid);
	uint64_t early = clock_now();
	cpu_usage_read(usage);
	work(pid);
	cpu_usage_add_sample(process, early, WORK);
	cpu_usage_add_sample(process, clock_now(), WORK);
	uint64_t end = clock_now();
	kill(pid, SIGKILL);
	waitid(P_PID, pid, &(siginfo_t){ 0 }, WEXITED | (_i == LEFT_AS_ZOMBIE ? WNOWAIT : 0));
	process_table_exit(table, pid, pid, end);
	cpu_usage_hand_on(table, pid, getpid(), end);
	cpu_usage_complete(usage);
	uint64_t used = cpu_usage_read(usage).used;

	cpu_usage_free(usage);
	waitpid(pid, NULL, 0);
	ck_assert_double_eq_tol((double)used, 2 * WORK, 0.6 * WORK);
}

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, only_the_owners_time_inside_the_cgroup_counts, 0, 2);
	tcase_add_loop_test(tests, the_last_time_of_a_process_counts_once, 0, FATES);
}
