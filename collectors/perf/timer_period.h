/* The period of the per-CPU timers. It is never quite the one asked for, and moves now and then,
 * so that work which repeats in step with the frequency is seen at all its phases. */
#pragma once

#include "collectors/capture.h"
#include "collectors/perf/perf_event.h"

/* A sample that takes longer than the period skips ticks, and so does a CPU that has no timer yet.
 */
#define MISSED_BY_CPU_TIMERS "in ticks that were skipped"

struct timer_period {
	/* The nanoseconds that a sample stands for since the last move, and before it. */
	uint64_t weight, earlier_weight, move_time;
	/* Set it when samples were lost: the next move lowers the rate, which comes back slowly. */
	bool must_slow_down;

	struct capture *capture;
	GArray *timers;
	uint64_t period, asked_period, mean_period;
	bool is_above_mean;
	guint timeout;
};

/* The timers go on at the old period during the drain that comes before a move. */
static inline uint64_t timer_period_weight(const struct timer_period *pacing, uint64_t time)
{
	return time < pacing->move_time ? pacing->earlier_weight : pacing->weight;
}

/* A period near that of @frequency, and one that the kernel allows, for timers that cannot move. */
uint64_t timer_period_pick(uint32_t frequency);

/* Says so if the kernel does not allow @frequency. */
void timer_period_check_frequency(struct capture *capture, uint32_t frequency);

/* Enables @timers, an array of struct cpu_event that must outlive @pacing. */
void timer_period_start(struct timer_period *pacing, struct capture *capture, GArray *timers,
			uint32_t frequency);
void timer_period_stop(struct timer_period *pacing);

/* Adds a timer to those that have started, and enables it. */
void timer_period_add_timer(struct timer_period *pacing, struct cpu_event timer);
