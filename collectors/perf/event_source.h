/* One of the kernel's events under the perf collector: its rungs, and the events that count it. */
#pragma once

#include "collectors/events/kernel_event.h"
#include "collectors/perf/period_ladder.h"
#include "collectors/perf/ring_pair.h"

struct event_source {
	/* A copy that owns nothing. */
	struct kernel_event event;
	uint32_t number;
	/* It has one rung, which is coarse, and whose period the kernel moves. */
	bool has_frequency;
	struct period_ladder ladder;
	/* Of struct opened_event. */
	GArray *opened;
	/* What the events that were closed had counted. */
	struct counter_reading closed;
	/* By an event's id: its rung plus one. */
	GHashTable *rungs;
	/* A set of tids. */
	GHashTable *sampled_threads;
};

/* Whom events are opened on, as cpu_event_open() takes it. */
struct event_target {
	int task;
	unsigned long flags;
	/* Of int: the CPUs of the rings. */
	const GArray *cpus;
	enum { START_LATER, START_AT_EXEC, START_AT_ONCE } start;
	/* Threads and children take them over. */
	bool inherits;
};

struct perf_event_attr event_target_attr(const struct event_target *target);

gboolean event_source_init(struct event_source *source, const struct kernel_event *event,
			   uint32_t number, GError **error);
void event_source_clear(struct event_source *source);

/* Returns 0 or an errno. */
int event_source_add(struct event_source *source, const struct event_target *target,
		     const struct ring_pair *rings, GError **error);
/* Closes those of @task, or 0 for all, on @cpu or EVERY_CPU, and keeps their count. */
void event_source_drop(struct event_source *source, int task, int cpu);

/* Turns on those that were opened to start later. */
void event_source_start(struct event_source *source);
void event_source_stop(struct event_source *source);

/* NO_RUNG where @event_id is another source's. */
int event_source_rung_of(const struct event_source *source, uint64_t event_id);

/* For each sample that has a weight. */
void event_source_meet(struct event_source *source, pid_t tid);

/* After a drain: goes on to the rungs that suit its samples. */
void event_source_turn(struct event_source *source);

/* The kernel's count so far. */
struct hit_total event_source_total(const struct event_source *source);
