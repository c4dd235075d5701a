/* Work that is measured in the thread's CPU time, and stays inside the function that holds it. */
#pragma once

#include <time.h>

extern double unit_seconds;

__attribute__((always_inline)) static inline double cpu_time(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

#define BURN(units)                                                             \
	for (double end = cpu_time() + (units)*unit_seconds; cpu_time() < end;) \
		for (volatile int i = 0; i < 20000; i++)

#define APART __attribute__((noinline))
