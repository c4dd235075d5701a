/* Rounds through procfs, a step at a time, on a child that starts threads when it is told to. */
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "collectors/ptrace/discovery.h"
#include "collectors/wall/still_thread.h"
#include "tests/unit/suite.h"

#define CROWD 200

static pid_t child;
static int orders;
static struct sampling_options options;
static struct capture *recording;
static struct poller *poller;
static unsigned drains;

static void *sleep_for_good(void *unused)
{
	pause();
	return NULL;
}

static void obey(int input)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	pthread_t thread;
	for (unsigned count; read(input, &count, sizeof(count)) > 0;)
		while (count--)
			pthread_create(&thread, NULL, sleep_for_good, NULL);
	_exit(0);
}

static unsigned count_waiting_threads(void)
{
	g_autoptr(GArray) tids = procfs_list_threads(child);
	unsigned count = 0;
	for (guint i = 0; i < tids->len; i++) {
		g_autofree char *call = procfs_read(NULL, "%d/task/%d/syscall", child,
						    g_array_index(tids, pid_t, i));
		count += call && g_ascii_isdigit(*call);
	}
	return count;
}

static void wait_for_threads(unsigned count)
{
	while (count_waiting_threads() != count)
		g_usleep(1000);
}

/* Once, and returns when all of the child waits again. */
static void add_threads(unsigned count)
{
	ck_assert_int_eq(write(orders, &count, sizeof(count)), sizeof(count));
	wait_for_threads(1 + count);
}

static void count_drain(void *unused)
{
	drains++;
}

static void begin(enum sampling_mode mode, unsigned more_threads)
{
	int ends[2];
	ck_assert_int_eq(pipe(ends), 0);
	child = fork();
	if (!child)
		obey(ends[0]);
	orders = ends[1];
	if (more_threads)
		add_threads(more_threads);
	wait_for_threads(1 + more_threads);

	static struct sink nowhere;
	options = (struct sampling_options){ .scope = { .pids = &child, .pid_count = 1 },
					     .mode = mode,
					     .max_depth = DEFAULT_MAX_DEPTH };
	recording = capture_new(&options, NULL, &nowhere);
	recording->after_drain = count_drain;
	recording->accounting = time_accounting_new(&nowhere, ACCOUNT_WALL_TIME_WITHOUT_RUNNABLE);
	time_accounting_begin_round(recording->accounting, clock_now());
	process_table_read_scope(recording->processes);
	poller = poller_new(recording, NULL);
	time_accounting_begin_round(recording->accounting, clock_now());
}

static void end(void)
{
	poller_free(poller);
	capture_free(recording);
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
}

static unsigned live_threads(void)
{
	return process_table_find(recording->processes, child)->live_threads;
}

START_TEST(waiting_threads_share_a_drain)
{
	begin(SAMPLE_WALL_TIME, CROWD);
	ck_assert_uint_eq(poller_find_changes(poller)->len, 1 + CROWD);
	uint64_t start = clock_now();
	poller_poll_changes(poller);
	ck_assert_uint_ge(drains, 1);
	ck_assert_uint_le(drains, 1 + (clock_now() - start) / MILLISECOND);
	ck_assert_uint_eq(poller_find_changes(poller)->len, 0);
	end();
}

START_TEST(threads_are_not_taken_for_dead_when_descriptors_run_short)
{
	struct rlimit limit = { 512, 512 };
	ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &limit), 0);
	begin(SAMPLE_CPU_TIME, CROWD);
	int taken = 0;
	while (taken < (int)limit.rlim_cur - 16)
		taken = dup(orders);

	poller_find_changes(poller);
	poller_poll_changes(poller);
	ck_assert_uint_eq(live_threads(), 1 + CROWD);
	end();
}

START_TEST(thread_started_in_the_middle_of_a_round_is_found)
{
	begin(SAMPLE_WALL_TIME, 0);
	struct discovery search = { .capture = recording };
	discovery_find_changes(&search, poller);
	add_threads(1);
	poller_poll_changes(poller);

	time_accounting_begin_round(recording->accounting, clock_now());
	discovery_find_changes(&search, poller);
	ck_assert_uint_eq(live_threads(), 2);
	poller_poll_changes(poller);
	discovery_clear(&search);
	end();
}

START_TEST(process_that_is_gone_before_it_is_read_is_forgotten)
{
	pid_t gone = fork();
	if (!gone)
		_exit(0);
	waitpid(gone, NULL, 0);
	const struct scope scope = { .pids = &gone, .pid_count = 1 };
	g_autoptr(process_table) table = process_table_new(&scope, NULL);

	process_table_read_scope(table);
	ck_assert(process_table_find(table, gone)->has_ended);
	process_table_sweep(table, clock_now() + 2 * SECOND);
	ck_assert(!process_table_follows(table, gone));
}

void add_tests(TCase *tests)
{
	tcase_add_test(tests, waiting_threads_share_a_drain);
	tcase_add_test(tests, threads_are_not_taken_for_dead_when_descriptors_run_short);
	tcase_add_test(tests, thread_started_in_the_middle_of_a_round_is_found);
	tcase_add_test(tests, process_that_is_gone_before_it_is_read_is_forgotten);
}
