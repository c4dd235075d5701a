/* Time accounting, on a simulated thread whose every millisecond is known. */

#include "base/clock.h"
#include "collectors/time_accounting.h"
#include "tests/unit/suite.h"

#define START SECOND
#define ROUND (10 * MILLISECOND)
#define STATES (THREAD_STOPPED + 1)

struct simulation {
	struct sink sink;
	enum time_accounting_kind kind;
	struct time_accounting *accounting;
	struct thread *thread;
	struct stack *stack;
	uint64_t now;
	struct thread_clocks clocks;
	/* Milliseconds: as they were, and as the sink got them. */
	double spent[STATES], paid[STATES], missed, held;
	unsigned samples, ticks;
	/* Those of the first samples. */
	uint64_t wait_starts[8];
};

static void take_sample(struct sink *sink, const struct sample *sample)
{
	struct simulation *run = (struct simulation *)sink;
	run->paid[sample->state] += (double)sample->weight / MILLISECOND;
	run->held += sample->stack->gil == GIL_HELD ? (double)sample->weight / MILLISECOND : 0;
	if (run->samples < G_N_ELEMENTS(run->wait_starts))
		run->wait_starts[run->samples] = sample->wait_start;
	run->samples++;
	run->ticks += sample->count;
}

static void count_loss(struct sink *sink, enum loss_unit unit, const char *cause, uint64_t count)
{
	((struct simulation *)sink)->missed += (double)count / MILLISECOND;
}

static void begin(struct simulation *run, enum time_accounting_kind kind)
{
	struct process *process = process_new(NULL, 1, START);
	process->is_described = true;
	*run = (struct simulation){
		.sink = { .take_sample = take_sample, .count_loss = count_loss },
		.kind = kind,
		.accounting = time_accounting_new(&run->sink, kind),
		.thread = thread_new(process, 1, "simulated"),
		.stack = g_rc_box_new0(struct stack),
		.now = START,
	};
	process_unref(process);
	time_accounting_begin_round(run->accounting, START);
}

static void end(struct simulation *run)
{
	time_accounting_close(run->accounting, run->now);
	time_accounting_settle(run->accounting);
	time_accounting_free(run->accounting);
	stack_unref(run->stack);
	thread_unref(run->thread);
}

static void spend(struct simulation *run, enum thread_state state, uint64_t time)
{
	run->now += time;
	run->spent[state] += (double)time / MILLISECOND;
	run->clocks.run += state == THREAD_RUNNING ? time : 0;
	run->clocks.wait += state == THREAD_RUNNABLE ? time : 0;
}

static void poll(struct simulation *run, enum thread_state state)
{
	if (state == THREAD_RUNNABLE && run->kind != ACCOUNT_WALL_TIME)
		state = THREAD_RUNNING;
	struct sample seen = sample_of(run->thread, run->now);
	seen.state = state;
	seen.stack = state == THREAD_RUNNING ? NULL : run->stack;
	time_accounting_begin_round(run->accounting, run->now);
	time_accounting_poll(run->accounting, &seen, run->clocks);
}

static void fire_timer(struct simulation *run)
{
	struct sample sample = sample_of(run->thread, run->now);
	sample.weight = ROUND;
	sample.stack = run->stack;
	time_accounting_add_running(run->accounting, &sample);
}

static double total(const double times[STATES])
{
	double sum = 0;
	for (int state = 0; state < STATES; state++)
		sum += times[state];
	return sum;
}

START_TEST(a_long_sleep_is_one_sample_for_each_settling)
{
	struct simulation run;
	begin(&run, ACCOUNT_WALL_TIME);
	spend(&run, THREAD_SLEEPING, ROUND);
	poll(&run, THREAD_SLEEPING);
	for (int round = 2; round <= 250; round++) {
		spend(&run, THREAD_SLEEPING, ROUND);
		time_accounting_begin_round(run.accounting, run.now);
		if (round % 100 == 0)
			ck_assert_uint_eq(time_accounting_settle(run.accounting), run.now);
	}
	spend(&run, THREAD_SLEEPING, 7 * MILLISECOND);
	end(&run);
	ck_assert_double_eq_tol(run.paid[THREAD_SLEEPING], 2507, 0.001);
	ck_assert_uint_eq(run.samples, 3);
	ck_assert_uint_eq(run.ticks, 250);
}
END_TEST

START_TEST(a_wait_keeps_its_start_until_the_thread_runs)
{
	struct simulation run;
	begin(&run, ACCOUNT_WALL_TIME);
	for (int round = 1; round <= 5; round++) {
		uint64_t running = round == 3 || round == 4 ? MILLISECOND : 0;
		spend(&run, THREAD_RUNNING, running);
		spend(&run, THREAD_SLEEPING, ROUND - running);
		poll(&run, THREAD_SLEEPING);
	}
	end(&run);
	/* The third and the fourth sample are the only tick of their waits so far. */
	const uint64_t expected[] = { START, START, 0, 0, START + 4 * ROUND };
	ck_assert_uint_eq(run.samples, G_N_ELEMENTS(expected));
	ck_assert_mem_eq(run.wait_starts, expected, sizeof(expected));
}
END_TEST

START_TEST(a_sleep_ends_with_the_exit)
{
	struct simulation run;
	begin(&run, ACCOUNT_WALL_TIME);
	spend(&run, THREAD_SLEEPING, ROUND);
	poll(&run, THREAD_SLEEPING);
	run.thread->exit_time = START + 30 * ROUND + 1;
	for (int round = 0; round < 80; round++)
		time_accounting_begin_round(run.accounting, run.now += ROUND);
	end(&run);
	ck_assert_double_eq_tol(total(run.paid), 300, 0.001);
}
END_TEST

START_TEST(a_late_first_poll_counts_from_when_the_thread_was_known)
{
	struct simulation run;
	begin(&run, ACCOUNT_WALL_TIME);
	run.thread->known_since = START + 2 * ROUND + 1;
	for (int round = 0; round < 9; round++)
		time_accounting_begin_round(run.accounting, run.now += ROUND);
	spend(&run, THREAD_SLEEPING, ROUND);
	poll(&run, THREAD_SLEEPING);
	end(&run);
	ck_assert_double_eq_tol(total(run.paid), 80, 0.001);
}
END_TEST

/* As when profd shares the thread's CPU. */
START_TEST(settlings_before_the_first_poll_lose_no_time)
{
	const struct {
		uint64_t known_since;
		bool is_seen_by_timer;
		double paid;
	} cases[] = { { START + ROUND / 2, false, 410 },
		      { START + ROUND / 2, true, 410 },
		      { START + 5 * ROUND / 2, false, 385 } };
	struct simulation run;
	begin(&run, ACCOUNT_WALL_TIME);
	run.thread->known_since = cases[_i].known_since;
	for (int round = 1; round <= 40; round++) {
		time_accounting_begin_round(run.accounting, run.now += ROUND);
		if (cases[_i].is_seen_by_timer && round % 2)
			fire_timer(&run);
		if (round % 20 == 0)
			time_accounting_settle(run.accounting);
	}
	spend(&run, THREAD_SLEEPING, ROUND);
	poll(&run, THREAD_SLEEPING);
	end(&run);
	ck_assert_double_eq_tol(total(run.paid), cases[_i].paid, 0.001);
}
END_TEST

START_TEST(polls_that_preempt_do_not_make_a_thread_runnable)
{
	struct simulation run;
	begin(&run, ACCOUNT_WALL_TIME);
	for (int round = 1; round <= 500; round++) {
		spend(&run, THREAD_RUNNING, ROUND - 50 * MICROSECOND);
		fire_timer(&run);
		spend(&run, THREAD_RUNNABLE, 50 * MICROSECOND);
		poll(&run, THREAD_RUNNABLE);
		if (round % 85 == 0)
			time_accounting_settle(run.accounting);
	}
	end(&run);
	ck_assert_double_eq_tol(total(run.paid), 5000, 1);
	ck_assert_double_lt(run.paid[THREAD_RUNNABLE], 50);
}
END_TEST

/* In turns it runs with the GIL, sleeps for it, and waits for a CPU to take it. */
START_TEST(polls_that_preempt_do_not_lengthen_the_hold_on_the_gil)
{
	struct simulation run;
	begin(&run, ACCOUNT_WALL_TIME);
	g_autoptr(stack) holding = stack_new(NULL, 0, WALK_REACHED_ROOT);
	holding->gil = GIL_HELD;
	struct stack *waiting = run.stack;
	for (int turn = 1; turn <= 300; turn++) {
		run.stack = holding;
		spend(&run, THREAD_RUNNING, ROUND - 50 * MICROSECOND);
		fire_timer(&run);
		spend(&run, THREAD_RUNNABLE, 50 * MICROSECOND);
		poll(&run, THREAD_RUNNABLE);
		run.stack = waiting;
		spend(&run, THREAD_SLEEPING, ROUND);
		poll(&run, THREAD_SLEEPING);
		spend(&run, THREAD_RUNNABLE, ROUND);
		poll(&run, THREAD_RUNNABLE);
		if (turn % 30 == 0)
			time_accounting_settle(run.accounting);
	}
	end(&run);
	ck_assert_double_eq_tol(total(run.paid), 9000, 1);
	ck_assert_double_eq_tol(run.held, 3000, 30);
}
END_TEST

START_TEST(time_without_a_stack_goes_to_the_last_one_or_is_missed)
{
	bool was_seen = _i;
	struct simulation run;
	begin(&run, ACCOUNT_WALL_TIME_WITHOUT_RUNNABLE);
	for (int round = 1; round <= 200; round++) {
		spend(&run, THREAD_RUNNABLE, ROUND - MILLISECOND);
		spend(&run, THREAD_RUNNING, MILLISECOND);
		poll(&run, THREAD_RUNNING);
		if (was_seen && round == 3)
			fire_timer(&run);
		if (round % 85 == 0)
			time_accounting_settle(run.accounting);
	}
	end(&run);
	ck_assert_double_eq_tol(total(run.paid), was_seen ? 2000 : 0, 1);
	ck_assert_double_eq_tol(run.missed, was_seen ? 0 : 2000, 1);
}
END_TEST

/* Rounds come at uneven times, and now and then profd stalls. */
static void live_at_random(struct simulation *run, GRand *random)
{
	uint64_t next_poll = START + ROUND, next_timer = ROUND, next_settling = START + SECOND;
	while (run->now < START + 20 * SECOND) {
		enum thread_state state = g_rand_int_range(random, 0, STATES);
		for (int left = g_rand_int_range(random, 1, 30); left > 0; left--) {
			spend(run, state, MILLISECOND);
			if (run->clocks.run >= next_timer) {
				fire_timer(run);
				next_timer += ROUND;
			}
			if (run->now >= next_poll) {
				if (run->kind != ACCOUNT_CPU_TIME || state <= THREAD_RUNNABLE)
					poll(run, state);
				int gap = g_rand_int_range(random, 0, 200) ? 12 : 300;
				next_poll =
					run->now + g_rand_int_range(random, 8, gap) * MILLISECOND;
			}
			if (run->now >= next_settling) {
				time_accounting_settle(run->accounting);
				next_settling += SECOND;
			}
		}
	}
}

START_TEST(weights_add_up_to_the_time_in_each_state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(_i);
	struct simulation run;
	begin(&run, _i % 3);
	live_at_random(&run, random);
	end(&run);

	const double *spent = run.spent, *paid = run.paid, slack = 0.01 * total(spent);
	if (run.kind == ACCOUNT_CPU_TIME)
		ck_assert_double_eq_tol(total(paid), spent[THREAD_RUNNING], slack);
	else
		ck_assert_double_eq_tol(total(paid), total(spent), 1);
	ck_assert_double_eq_tol(paid[THREAD_RUNNING], spent[THREAD_RUNNING], slack);
	if (run.kind != ACCOUNT_CPU_TIME)
		ck_assert_double_eq_tol(paid[THREAD_RUNNABLE], spent[THREAD_RUNNABLE], slack);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_long_sleep_is_one_sample_for_each_settling);
	tcase_add_test(tests, a_wait_keeps_its_start_until_the_thread_runs);
	tcase_add_test(tests, a_sleep_ends_with_the_exit);
	tcase_add_test(tests, a_late_first_poll_counts_from_when_the_thread_was_known);
	tcase_add_loop_test(tests, settlings_before_the_first_poll_lose_no_time, 0, 3);
	tcase_add_test(tests, polls_that_preempt_do_not_make_a_thread_runnable);
	tcase_add_test(tests, polls_that_preempt_do_not_lengthen_the_hold_on_the_gil);
	tcase_add_loop_test(tests, time_without_a_stack_goes_to_the_last_one_or_is_missed, 0, 2);
	tcase_add_loop_test(tests, weights_add_up_to_the_time_in_each_state, 0, 30);
}
