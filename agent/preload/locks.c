/* Contended pthread mutexes and rwlocks. A lock that is free costs one try and raises nothing. */
#include <errno.h>
#include <pthread.h>

#include "agent/wrappers/next.h"

/* The stack is copied before the wait, so that the lock is held no longer for it. */
static uint64_t wait_begin(const void *lock, enum profd_lock_kind kind)
{
	uint64_t start = profd_clock();
	PROFD_RAISE(lock_contention, (uintptr_t)lock, kind);
	return start;
}

static int wait_end(const void *lock, uint64_t start, int result)
{
	if (result == 0 || result == EOWNERDEAD)
		PROFD_RAISE(lock_acquired, (uintptr_t)lock, profd_clock() - start);
	else
		PROFD_RAISE(lock_failed, (uintptr_t)lock, profd_clock() - start);
	return result;
}

/* The real call may refuse such a deadline even where the lock is free. */
static bool is_deadline(clockid_t clock, const struct timespec *until)
{
	return (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC) && until &&
	       (uint64_t)until->tv_nsec < NANOSECONDS_PER_SECOND;
}

/* A try that fails for another reason than contention leaves the answer to the real call. */
#define LOCKER(name, attempt, kind, is_valid, parameters, arguments)                     \
	PROFD_API int name parameters                                                    \
	{                                                                                \
		__typeof__(&(name)) next = NEXT(name);                                   \
		if (!PROFD_ENABLED(lock_contention) || next_is_sanitized || !(is_valid)) \
			return next arguments;                                           \
		int result = NEXT(attempt)(lock);                                        \
		if (result == 0 || result == EOWNERDEAD || result == ENOTRECOVERABLE)    \
			return result;                                                   \
		if (result != EBUSY)                                                     \
			return next arguments;                                           \
		uint64_t start = wait_begin(lock, kind);                                 \
		return wait_end(lock, start, next arguments);                            \
	}

/* clang-format off */
#define LOCKERS(object, verb, kind)                                                            \
	LOCKER(pthread_##object##_##verb, pthread_##object##_try##verb, kind, true,            \
	       (pthread_##object##_t *lock), (lock))                                           \
	LOCKER(pthread_##object##_timed##verb, pthread_##object##_try##verb, kind,             \
	       is_deadline(CLOCK_REALTIME, until),                                             \
	       (pthread_##object##_t *lock, const struct timespec *until), (lock, until))      \
	LOCKER(pthread_##object##_clock##verb, pthread_##object##_try##verb, kind,             \
	       is_deadline(clock, until),                                                      \
	       (pthread_##object##_t *lock, clockid_t clock, const struct timespec *until),    \
	       (lock, clock, until))
/* clang-format on */

LOCKERS(mutex, lock, PROFD_LOCK_MUTEX)
LOCKERS(rwlock, rdlock, PROFD_LOCK_READ)
LOCKERS(rwlock, wrlock, PROFD_LOCK_WRITE)
