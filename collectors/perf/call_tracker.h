/* Holds the sample from a system call's entry until the call returns, and adds its time, its bytes
 * and its file. Every entry, return and close also comes as a small record without a stack. */
#pragma once

#include "collectors/events/kernel_event.h"
#include "collectors/perf/perf_ring.h"

struct call_tracker;

/* @events must have system calls among them, and outlive it. */
struct call_tracker *call_tracker_open(const struct kernel_events *events, size_t ring_size,
				       GError **error);
void call_tracker_free(struct call_tracker *tracker);

/* Opens its events as cpu_event_open() would, with the `inherit`, `disabled` and `enable_on_exec`
 * of @how, and appends them to @opened. Returns 0 or an errno. */
int call_tracker_add(struct call_tracker *tracker, const struct perf_event_attr *how, int task,
		     int cpu, unsigned long flags, GArray *opened, GError **error);
struct perf_rings *call_tracker_rings(const struct call_tracker *tracker);

void call_tracker_start(struct call_tracker *tracker, struct capture *capture);

/* @raw is the PERF_SAMPLE_RAW of the entry. Takes its own references to what @hit has. */
void call_tracker_enter(struct call_tracker *tracker, const struct hit *hit, const uint32_t *raw);

/* After a drain: adds to the kernel's @total the time and bytes of all calls that have returned,
 * and takes out 32-bit calls. The sampled ones would give too much time: a sample slows its call.
 */
void call_tracker_complete(const struct call_tracker *tracker, struct hit_total *total);

/* Passes on the calls that are complete by @drained_time; with UINT64_MAX, all. */
void call_tracker_settle(struct call_tracker *tracker, uint64_t drained_time);
