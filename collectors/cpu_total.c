/* Keeps the balance of the kernel's count and the recording's, and tells chance from loss. */
#include "collectors/cpu_total.h"

#include <math.h>

#include "base/clock.h"
#include "collectors/cpu_usage.h"

#define SHORTEST_INTERVAL (250 * MILLISECOND)
/* Readings of many processes or threads are rarer, so that they take 0.1% of a CPU. */
#define INTERVAL_IN_READINGS 1000
/* Less than this share of the CPU time, or than a few periods, is the timers' own rounding. */
#define NOTABLE_SHARE 0.01
#define NOTABLE_PERIODS 4
/* In standard deviations. A balance that is looked at again and again strays further by chance. */
#define NOTABLE_CHANCE_MEANWHILE 4
#define NOTABLE_CHANCE_AT_END 2
/* By then chance is below the notable share. Without a new balance, that share grows for ever. */
#define PERIODS_IN_A_BALANCE 160000
/* Of time that the samples have and the kernel's count lacks. */
#define NOTABLE_STOLEN_SHARE 0.05
#define NOTABLE_STOLEN_TIME (250 * MILLISECOND)
/* No sample of perf's takes this long. */
#define SHORTEST_SAFE_PERIOD (100 * MICROSECOND)

struct cpu_total {
	struct sink time_accounting_sink;
	struct sink *sink;
	struct cpu_total_options options;
	const struct sampling_options *sampling;
	uint64_t period;

	struct cpu_usage *usage;
	struct cpu_reading reading, opening;
	uint64_t next_reading;
	bool has_new_reading, is_stopped, is_settled;

	/* Since the opening: the time of samples and losses, and the last shortfall. */
	uint64_t told;
	int64_t last_shortfall;
	/* The hypervisor's count at the opening, or at the first reading. */
	uint64_t stolen_before;
	bool knows_stolen, has_noted_stolen;
	/* Since the start. */
	uint64_t missed, least_missed;
	const char *held_cause;
	uint64_t held_count;
	/* Of earlier ones, how many were counted, and how many more may be an orphan's. */
	uint64_t counted, uncounted;
};

static bool is_wall(const struct cpu_total *total)
{
	return total->sampling->mode == SAMPLE_WALL_TIME;
}

static void take_from_accounting(struct sink *sink, const struct sample *sample)
{
	struct cpu_total *total = (struct cpu_total *)sink;
	if (sample->state == THREAD_RUNNING || sample->state == THREAD_RUNNABLE)
		total->told += sample->weight;
	total->sink->take_sample(total->sink, sample);
}

/* In cpu mode the time that time accounting could not give out is part of the shortfall. */
static void lose_from_accounting(struct sink *sink, enum loss_unit unit, const char *cause,
				 uint64_t count)
{
	struct cpu_total *total = (struct cpu_total *)sink;
	if (!is_wall(total)) {
		total->least_missed += count;
		return;
	}
	total->told += count;
	total->sink->count_loss(total->sink, unit, cause, count);
}

struct cpu_total *cpu_total_new(const struct cpu_total_options *options,
				const struct sampling_options *sampling,
				struct process_table *table, struct sink *sink)
{
	struct cpu_total *total = g_new(struct cpu_total, 1);
	*total = (struct cpu_total){
		.time_accounting_sink = { .take_sample = take_from_accounting,
					  .count_loss = lose_from_accounting },
		.sink = sink,
		.options = *options,
		.sampling = sampling,
		.period = SECOND / options->frequency,
		.usage = cpu_usage_new(&sampling->scope, table, sampling->mode == SAMPLE_WALL_TIME),
		.next_reading = clock_now() + SHORTEST_INTERVAL,
	};
	return total;
}

void cpu_total_free(struct cpu_total *total)
{
	cpu_usage_free(total->usage);
	g_free(total);
}

void cpu_total_add(struct cpu_total *total, uint64_t weight)
{
	total->told += weight;
}

void cpu_total_add_lost(struct cpu_total *total, uint64_t count)
{
	total->told += count * total->period;
}

struct sink *cpu_total_sink(struct cpu_total *total)
{
	return &total->time_accounting_sink;
}

void cpu_total_lose_at_most(struct cpu_total *total, const char *cause, uint64_t count)
{
	total->held_cause = cause;
	total->held_count += count;
}

static void take_reading(struct cpu_total *total)
{
	total->reading = cpu_usage_read(total->usage);
	total->has_new_reading = true;
}

void cpu_total_read(struct cpu_total *total, uint64_t now)
{
	if (now < total->next_reading || total->is_stopped)
		return;
	if (!total->knows_stolen)
		total->stolen_before = cpu_usage_stolen();
	total->knows_stolen = true;
	uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID);
	take_reading(total);
	cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - cost;
	total->next_reading = now + MAX(SHORTEST_INTERVAL, cost * INTERVAL_IN_READINGS);
}

struct cpu_reading cpu_total_last_reading(const struct cpu_total *total)
{
	return total->reading;
}

static uint64_t used(const struct cpu_total *total)
{
	return total->reading.used - total->opening.used;
}

/* Strangers' samples and process records are among these, and would fill all the room that is in
 * doubt. Timers on threads have a clock of their own, which shows the rest as missed. */
static void count_held(struct cpu_total *total)
{
	if (!total->held_count)
		return;
	bool has_strangers = total->options.weighing == WEIGHED_BY_CPU_TIMERS;
	uint64_t doubt = total->reading.doubt - total->opening.doubt;
	uint64_t room = (used(total) - MIN(used(total), total->told)) / total->period;
	uint64_t count = MIN(total->held_count, MAX(room, 1));
	total->sink->count_loss(total->sink, LOST_SAMPLES, total->held_cause, count);
	cpu_total_add_lost(total, count);
	total->counted += count;
	if (has_strangers && (doubt || total->reading.unchecked > total->opening.unchecked))
		total->uncounted += total->held_count - count;
	total->held_count = 0;
}

/* In wall mode a known thread's time is all given to its stacks, however few samples it has. */
static int64_t shortfall(const struct cpu_total *total)
{
	uint64_t known = total->reading.used_while_known - total->opening.used_while_known;
	uint64_t told = is_wall(total) ? MAX(total->told, known + total->missed) : total->told;
	return (int64_t)(used(total) - told);
}

static bool is_notable(const struct cpu_total *total, int64_t time, double deviations)
{
	double grain = total->options.weighing == WEIGHED_BY_CPU_TIMERS ? (double)total->period : 0;
	grain += total->reading.is_sampled ? (double)total->reading.step : 0;
	/* User and system time were both rounded down at the start, where a command has none. */
	uint64_t rounding = NOTABLE_PERIODS * total->period +
			    (total->sampling->scope.starts_at_exec ? 0 : 2 * total->reading.step);
	return time > (int64_t)rounding && (double)time > NOTABLE_SHARE * (double)used(total) &&
	       (double)time > deviations * sqrt((double)used(total) * grain);
}

static void count_missed(struct cpu_total *total, uint64_t time)
{
	total->sink->count_loss(total->sink, MISSED_CPU_NANOSECONDS, total->options.cause, time);
	total->told += time;
	total->missed += time;
}

/* Timers go on while a hypervisor has taken the CPU away, and the kernel's count does not. */
static void note_stolen_time(struct cpu_total *total)
{
	int64_t excess = -shortfall(total);
	if (is_wall(total) || !total->knows_stolen || total->has_noted_stolen ||
	    excess < (int64_t)NOTABLE_STOLEN_TIME ||
	    !is_notable(total, excess, NOTABLE_CHANCE_AT_END))
		return;
	uint64_t stolen = cpu_usage_stolen() - total->stolen_before;
	double share = (double)MIN((uint64_t)excess, stolen) / (double)total->told;
	if (share < NOTABLE_STOLEN_SHARE)
		return;
	g_autofree char *note =
		g_strdup_printf("CPU times are too high: about %.0f%% of them is time for which "
				"the hypervisor took "
				"the CPU away.\nGo by the shares, or record on a less busy host.",
				100 * share);
	total->sink->take_note(total->sink, note);
	total->has_noted_stolen = true;
}

static void note_unchecked_time(struct cpu_total *total)
{
	if (!total->options.is_blind_to_skips || total->period >= SHORTEST_SAFE_PERIOD ||
	    !is_notable(total, (int64_t)total->reading.unchecked, 0))
		return;
	g_autofree char *note = g_strdup_printf(
		"CPU times may be too low: ticks are skipped at this rate, and %.2f s of samples "
		"are of processes that were gone before their count was read.\n"
		"Use -F 10000 or less, or --collector bpf.",
		(double)total->reading.unchecked / SECOND);
	total->sink->take_note(total->sink, note);
}

static void note_uncounted_losses(struct cpu_total *total)
{
	if (!is_notable(total, (int64_t)(total->uncounted * total->period), 0))
		return;
	g_autofree char *note = g_strdup_printf(
		"CPU times may be too low: %" G_GUINT64_FORMAT " more samples were lost, of other "
		"programs or of processes that were gone before their count was read.\n"
		"Use a lower --frequency, or --collector bpf.",
		total->uncounted);
	total->sink->take_note(total->sink, note);
}

void cpu_total_compare(struct cpu_total *total)
{
	if (!total->has_new_reading || total->is_stopped ||
	    total->options.weighing == WEIGHED_BY_CLOCKS)
		return;
	total->has_new_reading = false;
	count_held(total);
	/* perf tells of lost samples only with its next record, so a shortfall has to last. */
	int64_t lasting = MIN(shortfall(total), total->last_shortfall);
	if (is_notable(total, lasting, NOTABLE_CHANCE_MEANWHILE))
		count_missed(total, (uint64_t)lasting);
	total->last_shortfall = shortfall(total);

	if (!is_wall(total) && used(total) > PERIODS_IN_A_BALANCE * total->period &&
	    !is_notable(total, total->last_shortfall, NOTABLE_CHANCE_MEANWHILE)) {
		note_stolen_time(total);
		total->knows_stolen = false;
		total->opening = total->reading;
		total->told = 0;
		total->last_shortfall = 0;
	}
}

void cpu_total_stop(struct cpu_total *total)
{
	take_reading(total);
	total->is_stopped = true;
}

void cpu_total_miss_at_least(struct cpu_total *total, uint64_t time)
{
	total->least_missed = time;
}

void cpu_total_settle(struct cpu_total *total)
{
	if (!total->is_stopped || total->is_settled)
		return;
	total->is_settled = true;
	total->reading = cpu_usage_complete(total->usage);
	count_held(total);
	/* What the collector knows to have missed includes the time of the lost samples. */
	total->least_missed -= MIN(total->least_missed, total->counted * total->period);
	note_stolen_time(total);
	note_unchecked_time(total);
	note_uncounted_losses(total);
	int64_t rest = MAX(shortfall(total), (int64_t)(total->least_missed - total->missed));
	if (total->missed ? rest > 0 : is_notable(total, rest, NOTABLE_CHANCE_AT_END))
		count_missed(total, (uint64_t)rest);
}
