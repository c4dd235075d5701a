/* The one clock that every source is on. */
#pragma once

#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#define MICROSECOND 1000ull
#define MILLISECOND 1000000ull
#define SECOND 1000000000ull

static inline uint64_t clock_read(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

static inline uint64_t clock_now(void)
{
	return clock_read(CLOCK_MONOTONIC);
}

/* What all threads of a process have used; 0 once it is gone. */
static inline uint64_t clock_cpu_time_of(pid_t pid)
{
	clockid_t clock;
	struct timespec used;
	if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) != 0)
		return 0;
	return (uint64_t)used.tv_sec * SECOND + (uint64_t)used.tv_nsec;
}

/* The kernel's tick, in steps of which files' times move. */
static inline uint64_t clock_file_step(void)
{
	struct timespec step;
	clock_getres(CLOCK_REALTIME_COARSE, &step);
	return (uint64_t)step.tv_nsec;
}

/* A recent @time on CLOCK_BOOTTIME, which goes on while the machine is suspended. */
static inline uint64_t clock_since_boot(uint64_t time)
{
	uint64_t age = clock_now() - time;
	return clock_read(CLOCK_BOOTTIME) - age;
}

static inline struct timespec clock_timespec(uint64_t time)
{
	return (struct timespec){ (time_t)(time / SECOND), (long)(time % SECOND) };
}
