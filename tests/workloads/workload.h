/* What the workloads share: frames that the compiler keeps, clocks, and cues from the test. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* A function that keeps its name and its frame, even when it ends in a call. */
#ifdef __clang__
#define FRAME __attribute__((noinline, disable_tail_calls))
#else
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

/* Without a frame of its own, so that its time is its caller's. */
#define FRAMELESS static inline __attribute__((always_inline))

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)

FRAMELESS int64_t clock_now(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

FRAMELESS int64_t thread_cpu_time(void)
{
	return clock_now(CLOCK_THREAD_CPUTIME_ID);
}

#ifndef ROUNDS_BETWEEN_CLOCKS
#define ROUNDS_BETWEEN_CLOCKS 20000
#endif

/* Computes for at least @nanoseconds of CPU time, and returns how many it really took. */
FRAMELESS int64_t burn(int64_t nanoseconds)
{
	int64_t start = thread_cpu_time(), spent;
	do {
		for (int i = 0; i < ROUNDS_BETWEEN_CLOCKS; i++)
			__asm__ volatile("");
		spent = thread_cpu_time() - start;
	} while (spent < nanoseconds);
	return spent;
}

static inline int64_t parse_seconds(const char *text)
{
	return (int64_t)(strtod(text, NULL) * SECOND);
}

/* Prints @word, then waits for a line of input or for its end. */
static inline void await_cue(const char *word)
{
	puts(word);
	fflush(stdout);
	for (int c = 0; c != '\n' && c != EOF;)
		c = getchar();
}
