/* Checks a recording against the kernel's clock: CPU time that neither a sample nor a counted loss
 * stands for is counted as missed, whatever kept it from the collector. */
#pragma once

#include "collectors/options.h"
#include "collectors/sample.h"
#include "stacks/target/process_table.h"

enum weighing {
	/* By timers on CPUs, whose ticks meet a thread by chance. */
	WEIGHED_BY_CPU_TIMERS,
	/* By timers on threads. */
	WEIGHED_BY_THREAD_TIMERS,
	/* By time accounting, which may give out time long after it was used. */
	WEIGHED_BY_CLOCKS,
};

struct cpu_total_options {
	enum weighing weighing;
	uint32_t frequency;
	/* Where this collector misses time. Static. */
	const char *cause;
	/* Nothing but the kernel's count shows that a tick was skipped. */
	bool is_blind_to_skips;
};

struct cpu_reading;
struct cpu_total;

/* Counts from now. @table has read the scope. All but @options must outlive it. */
struct cpu_total *cpu_total_new(const struct cpu_total_options *options,
				const struct sampling_options *sampling,
				struct process_table *table, struct sink *sink);
void cpu_total_free(struct cpu_total *total);

/* A timer has sampled this much CPU time. */
void cpu_total_add(struct cpu_total *total, uint64_t weight);
/* That many samples were counted as lost. */
void cpu_total_add_lost(struct cpu_total *total, uint64_t count);
/* For time accounting: adds up what it passes on to the recording's sink. */
struct sink *cpu_total_sink(struct cpu_total *total);

/* Counts as lost no more of these than the kernel's clock leaves room for: some may have been
 * other processes' samples. One recording has one such @cause, which is static. */
void cpu_total_lose_at_most(struct cpu_total *total, const char *cause, uint64_t count);

/* Before a drain: reads the kernel's clock, if that is due. */
void cpu_total_read(struct cpu_total *total, uint64_t now);
/* After a drain: counts what the last reading shows to be missing. */
void cpu_total_compare(struct cpu_total *total);

struct cpu_reading cpu_total_last_reading(const struct cpu_total *total);

/* Takes the last reading, just before the sampling stops. */
void cpu_total_stop(struct cpu_total *total);
/* The collector's own clock shows that it has missed this much in all, lost samples included. */
void cpu_total_miss_at_least(struct cpu_total *total, uint64_t time);
/* After the stop, once all samples were passed on: counts the rest. Does nothing before. */
void cpu_total_settle(struct cpu_total *total);
