/* Samples from per-CPU timers, filtered and unwound in the kernel. */
#pragma once

#include "collectors/collector.h"

extern const struct collector_type bpf_collector_type;

/* For the broker: a timer for @collector on @cpu, disabled. -1 with errno set where that fails, or
 * it is another kind of collector. */
int bpf_collector_open_timer(const struct collector *collector, int cpu, bool is_one_shot);
/* The same for BROKER_ENGINE_TABLE, or else BROKER_POLL_PROGRAM. */
int bpf_collector_open_for_engines(const struct collector *collector, bool wants_table);
/* For the broker: plants the probes for the task @pid, until the calling process ends. Returns 0 or
 * an errno. */
int bpf_collector_probe_process(const struct collector *collector, pid_t pid);
