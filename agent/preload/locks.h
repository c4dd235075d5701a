/* What the wrappers of locks and of condition variables share. */
#pragma once

#include <time.h>

#include "agent/wrappers/next.h"

/* Call it before the agent starts. */
void locks_start(void);

/* Other libraries have functions of C11's names with other types and results, or run threads of
 * their own making. */
bool locks_are_glibcs(const void *function);

/* glibc's own function, whoever stands in front of it; or NULL. */
void *locks_find_in_glibc(const char *name);

/* The real call may refuse such a deadline even where the lock is free. */
static inline bool is_deadline(clockid_t clock, const struct timespec *until)
{
	return (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC) && until &&
	       (uint64_t)until->tv_nsec < NANOSECONDS_PER_SECOND;
}

/* Holds only after a NEXT(). */
static inline bool locks_are_traced(void)
{
	return PROFD_ENABLED(lock_contention) && !next_is_sanitized;
}
