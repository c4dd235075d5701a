/* A GSource on a timerfd, with a jittered period that follows the cost of a round. */
#include "collectors/wall/rounds.h"

#include <glib-unix.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "collectors/task_sampler.h"
#include "collectors/time_accounting.h"

/* The share of one CPU that the rounds may take, and of its time that a thread may be held. */
#define LARGEST_LOAD 0.5
#define LARGEST_HOLD 0.2
/* The service's history runs unattended, and for good. */
#define LARGEST_LOAD_OF_HISTORY 0.05
/* The first rounds load the rules and see every thread anew, so one round counts for little. */
#define COST_SMOOTHING 0.05
#define LARGEST_COST_JUMP 4
/* Waits that vary by a whole period give each round a phase that owes nothing to the last one's.
 * With less, work in step with the frequency is seen at one phase for many rounds on end. */
#define JITTER 0.5
#define RATE_REVIEW_INTERVAL SECOND
/* A rate that has fallen to this share of the last one told is told again. */
#define NOTABLE_FALL 0.8

struct rounds {
	struct capture *capture;
	round_runner *run;
	void *data;
	int timer;
	guint watch;
	/* The period asked for, and the one that recent rounds could afford. */
	double asked_period, affordable_period;
	uint64_t next_time;

	uint64_t review_start;
	/* Each round counts for the periods of its wait, so that chance is not taken for delay. */
	double reviewed_rounds, told_rate;
};

static void schedule(struct rounds *rounds, uint64_t now)
{
	double period = MAX(rounds->asked_period, rounds->affordable_period);
	double periods = g_random_double_range(1 - JITTER, 1 + JITTER);
	rounds->next_time += (uint64_t)(period * periods);
	rounds->reviewed_rounds += periods;
	/* Rounds that were missed are not made up for: the next one stands for their time too. */
	if (rounds->next_time < now)
		rounds->next_time = now + (uint64_t)(period / 2);
	struct itimerspec when = { .it_value = clock_timespec(rounds->next_time) };
	timerfd_settime(rounds->timer, TFD_TIMER_ABSTIME, &when, NULL);
}

static void review_rate(struct rounds *rounds, uint64_t now)
{
	uint64_t elapsed = now - rounds->review_start;
	if (elapsed < RATE_REVIEW_INTERVAL)
		return;
	double rate = rounds->reviewed_rounds * SECOND / (double)elapsed;
	if (rate < rounds->told_rate * NOTABLE_FALL) {
		capture_note(
			rounds->capture,
			"profd could not keep up, and lowered the rate of its polls of threads to "
			"%.*f Hz.\nWeights stay true.",
			rate < 10, rate);
		rounds->told_rate = rate;
	}
	rounds->review_start = now;
	rounds->reviewed_rounds = 0;
}

static gboolean on_timer(int timer, GIOCondition condition, void *data)
{
	struct rounds *rounds = data;
	capture_drain(rounds->capture);
	uint64_t used = clock_read(CLOCK_THREAD_CPUTIME_ID);
	time_accounting_begin_round(rounds->capture->accounting, clock_now());
	uint64_t held = rounds->run(rounds->data);
	used = clock_read(CLOCK_THREAD_CPUTIME_ID) - used;
	double load = rounds->capture->options->is_history ? LARGEST_LOAD_OF_HISTORY : LARGEST_LOAD;
	double needed = MAX((double)used / load, (double)held / LARGEST_HOLD);
	needed = MIN(needed,
		     LARGEST_COST_JUMP * MAX(rounds->affordable_period, rounds->asked_period));
	rounds->affordable_period += (needed - rounds->affordable_period) * COST_SMOOTHING;
	/* They have a budget of their own, and skip rounds to keep it. */
	if (rounds->capture->tasks)
		task_sampler_poll(rounds->capture->tasks,
				  time_accounting_round_time(rounds->capture->accounting));

	uint64_t now = clock_now();
	review_rate(rounds, now);
	schedule(rounds, now);
	return G_SOURCE_CONTINUE;
}

struct rounds *rounds_start(struct capture *capture, uint32_t frequency, round_runner *run,
			    void *data)
{
	uint64_t now = clock_now();
	struct rounds *rounds = g_new(struct rounds, 1);
	*rounds = (struct rounds){
		.capture = capture,
		.run = run,
		.data = data,
		.timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC),
		.asked_period = (double)SECOND / frequency,
		.next_time = now,
		.review_start = now,
		.told_rate = frequency,
	};
	rounds->watch = g_unix_fd_add(rounds->timer, G_IO_IN, on_timer, rounds);
	/* The first round stands for the time that it took to find the threads, too. */
	time_accounting_begin_round(capture->accounting, capture->start_time);
	schedule(rounds, now);
	return rounds;
}

void rounds_free(struct rounds *rounds)
{
	time_accounting_close(rounds->capture->accounting, clock_now());
	g_source_remove(rounds->watch);
	close(rounds->timer);
	g_free(rounds);
}
