/* Moves the timers' period, and keeps the samples' weight true to it. */
#include "collectors/perf/timer_period.h"

#include <sys/ioctl.h>

#include "base/clock.h"
#include "collectors/kernel_settings.h"

/* A move interrupts each CPU and restarts its timer, so moves are rare. */
#define PERIODS_BETWEEN_MOVES 250
#define SHORTEST_MOVE_INTERVAL (100 * MILLISECOND)
#define CPUS_FOR_EACH_INTERVAL 16
#define RECOVERY_FOR_EACH_MOVE 0.98

/* The kernel throttles a timer that fires too often within one of its ticks. */
static uint32_t allowed_frequency(uint32_t frequency)
{
	int64_t limit = kernel_setting("kernel/perf_event_max_sample_rate", INT32_MAX) * 9 / 10;
	return (uint32_t)CLAMP(limit, 1, frequency);
}

static uint64_t offset_period(uint64_t period, bool is_above)
{
	double offset = g_random_double_range(0.01, 0.025);
	return (uint64_t)((double)period * (is_above ? 1 + offset : 1 - offset));
}

uint64_t timer_period_pick(uint32_t frequency)
{
	return offset_period(SECOND / allowed_frequency(frequency), g_random_boolean());
}

void timer_period_check_frequency(struct capture *capture, uint32_t frequency)
{
	if (allowed_frequency(frequency) < frequency)
		capture_note(
			capture,
			"the rate is lowered to %u Hz, to stay below the kernel's limit.\n"
			"Weights stay true. Raise the sysctl kernel.perf_event_max_sample_rate.",
			allowed_frequency(frequency));
}

static gboolean on_move(void *data);

static void move(struct timer_period *pacing)
{
	pacing->is_above_mean = !pacing->is_above_mean;
	uint64_t period = pacing->period =
		offset_period(pacing->mean_period, pacing->is_above_mean);
	cpu_events_control(pacing->timers, PERF_EVENT_IOC_PERIOD, &period);

	uint64_t interval =
		MAX(PERIODS_BETWEEN_MOVES * pacing->mean_period, SHORTEST_MOVE_INTERVAL) *
		(1 + pacing->timers->len / CPUS_FOR_EACH_INTERVAL);
	/* The next move throws away half a period, on average. */
	pacing->weight =
		period + (uint64_t)((double)period * (double)period / (double)(2 * interval));
	pacing->timeout = g_timeout_add(interval / MILLISECOND, on_move, pacing);
}

static gboolean on_move(void *data)
{
	struct timer_period *pacing = data;
	/* What was taken at the old period gets the old weight. */
	capture_drain(pacing->capture);
	if (pacing->must_slow_down) {
		pacing->mean_period = MIN(pacing->mean_period * 2, SECOND);
		capture_note(
			pacing->capture,
			"profd could not keep up, and lowered the rate to %llu Hz for a while.\n"
			"Weights stay true. A lower --frequency avoids the loss.",
			SECOND / pacing->mean_period);
	} else {
		uint64_t recovered =
			(uint64_t)((double)pacing->mean_period * RECOVERY_FOR_EACH_MOVE);
		pacing->mean_period = MAX(recovered, pacing->asked_period);
	}
	pacing->must_slow_down = false;
	pacing->earlier_weight = pacing->weight;
	pacing->move_time = clock_now();
	move(pacing);
	return G_SOURCE_REMOVE;
}

void timer_period_start(struct timer_period *pacing, struct capture *capture, GArray *timers,
			uint32_t frequency)
{
	timer_period_check_frequency(capture, frequency);
	uint64_t period = SECOND / allowed_frequency(frequency);
	*pacing = (struct timer_period){
		.capture = capture,
		.timers = timers,
		.asked_period = period,
		.mean_period = period,
		.is_above_mean = g_random_boolean(),
	};
	move(pacing);
	cpu_events_control(timers, PERF_EVENT_IOC_ENABLE, NULL);
}

void timer_period_stop(struct timer_period *pacing)
{
	if (pacing->timeout)
		cpu_events_control(pacing->timers, PERF_EVENT_IOC_DISABLE, NULL);
	g_clear_handle_id(&pacing->timeout, g_source_remove);
}

void timer_period_add_timer(struct timer_period *pacing, struct cpu_event timer)
{
	g_array_append_val(pacing->timers, timer);
	ioctl(timer.descriptor, PERF_EVENT_IOC_PERIOD, &pacing->period);
	ioctl(timer.descriptor, PERF_EVENT_IOC_ENABLE, 0);
}
