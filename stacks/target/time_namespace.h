/* A time namespace moves a process's clocks, but not the stamps that perf and BPF give it. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Nanoseconds by which a process's clocks are ahead of the kernel's own. */
struct clock_offsets {
	int64_t monotonic, boottime;
};

/* Zeros outside a time namespace, and for a process that is gone. */
struct clock_offsets time_namespace_offsets(pid_t pid);
