/* Timers on each thread of a scope, for a user who may not have one on each CPU. Threads and
 * processes inherit them, and each starts a whole period away from its first sample. */
#pragma once

#include "collectors/options.h"
#include "collectors/perf/perf_ring.h"

struct task_timers;

/* Opens them, to write into @rings. @scope and @rings must outlive them. */
struct task_timers *task_timers_open(const struct scope *scope, const struct perf_event_attr *attr,
				     const struct perf_rings *rings, GError **error);
void task_timers_free(struct task_timers *timers);

void task_timers_start(struct task_timers *timers);

/* After the start, for a CPU that has got its ring since. Returns 0 or an errno. */
int task_timers_add_cpu(struct task_timers *timers, int cpu, struct process_table *table);

/* A thread that began while they were being opened may have two. False for the second's samples. */
bool task_timers_accept(struct task_timers *timers, const struct perf_sample_start *sample,
			int cpu);

/* Disables them, and returns all the CPU time that they have counted, sampled or not. */
uint64_t task_timers_stop(struct task_timers *timers);
