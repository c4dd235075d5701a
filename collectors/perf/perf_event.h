/* Opens the kernel's software events, all with the same clock and the same start of a record. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

#define EVERY_TASK (-1)
/* For an event that follows its task. */
#define ANY_CPU (-1)
/* For profd's own lists: whatever the CPU. */
#define EVERY_CPU (-2)

/* A timer on CPU time, disabled. */
struct perf_event_attr perf_timer_attr(uint64_t period);
/* An event that counts nothing, to carry a ring or the process records. */
struct perf_event_attr perf_idle_attr(void);
/* Asks for the records of mappings, forks, execs and exits. */
void perf_attr_add_process_records(struct perf_event_attr *attr);

struct cpu_event {
	int descriptor, cpu;
};

/* An array of struct cpu_event that closes them when it goes. */
GArray *cpu_events_new(void);

/* @task is a tid, EVERY_TASK, or with PERF_FLAG_PID_CGROUP in @flags a cgroup's descriptor.
 * Returns a descriptor, or -1 with errno set. */
int cpu_event_open(const struct perf_event_attr *attr, int task, int cpu, unsigned long flags);

/* Appends one for each of @cpus, as cpus_online() lists them. Returns 0 or an errno. */
int cpu_events_open(GArray *events, const GArray *cpus, const struct perf_event_attr *attr,
		    int task, unsigned long flags);
bool cpu_events_have(const GArray *events, int cpu);
void cpu_events_drop(GArray *events, int cpu);
void cpu_events_control(const GArray *events, unsigned long request, void *argument);

/* False where it has ended with its CPU. Its read_format starts with the time enabled. */
bool perf_event_is_alive(int descriptor);

/* Explains an errno of cpu_events_open(). Always FALSE. */
gboolean perf_fail(int failure, GError **error);
