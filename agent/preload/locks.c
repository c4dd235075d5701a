/* Contended mutexes and rwlocks, of POSIX and of C11, and Python's locks. A lock that is free costs
 * one try and raises nothing. */
#include "agent/preload/locks.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <threads.h>

#include "agent/core/lookup.h"
#include "agent/preload/conditions.h"
#include "agent/python/interpreter.h"
#include "agent/python/waits.h"

/* glibc's thread library, and the bounds of its code. */
static const struct link_map *glibc;
static uintptr_t glibc_start, glibc_end;

void locks_start(void)
{
	glibc = lookup_definer("_pthread_cleanup_push");
	glibc_start = glibc ? glibc->l_addr : 0;
	glibc_end = glibc ? (uintptr_t)glibc->l_ld : 0;
}

void *locks_find_in_glibc(const char *name)
{
	return glibc ? lookup_in(glibc, name) : NULL;
}

bool locks_are_glibcs(const void *function)
{
	return glibc_start <= (uintptr_t)function && (uintptr_t)function < glibc_end;
}

/* The stack is copied before the wait, so that the lock is held no longer for it. */
static uint64_t wait_begin(const void *lock, enum profd_lock_kind kind)
{
	uint64_t start = profd_clock();
	PROFD_RAISE(lock_contention, (uintptr_t)lock, kind);
	return start;
}

static int acquired(const void *lock, enum profd_lock_kind kind, int result)
{
	if (kind == PROFD_LOCK_MUTEX)
		conditions_after_lock(lock);
	return result;
}

/* thrd_success is 0 too. */
static int wait_end(const void *lock, enum profd_lock_kind kind, uint64_t start, int result)
{
	if (result != 0 && result != EOWNERDEAD) {
		PROFD_RAISE(lock_failed, (uintptr_t)lock, profd_clock() - start);
		return result;
	}
	PROFD_RAISE(lock_acquired, (uintptr_t)lock, profd_clock() - start);
	return acquired(lock, kind, result);
}

/* A try that fails for another reason than contention leaves the answer to the real call. */
#define LOCKER(name, attempt, busy, kind, is_valid, parameters, arguments)                      \
	PROFD_API int name parameters                                                           \
	{                                                                                       \
		__typeof__(&(name)) next = NEXT(name);                                          \
		if (!locks_are_traced() || !(is_valid))                                         \
			return next arguments;                                                  \
		int result = NEXT(attempt)(lock);                                               \
		if (result == 0 || result == EOWNERDEAD || result == ENOTRECOVERABLE)           \
			return acquired(lock, kind, result);                                    \
		if (result != (busy) || python_is_gil_mutex(lock, __builtin_return_address(0))) \
			return next arguments;                                                  \
		uint64_t start = wait_begin(lock, kind);                                        \
		return wait_end(lock, kind, start, next arguments);                             \
	}

/* clang-format off */
#define LOCKERS(object, verb, kind)                                                            \
	LOCKER(pthread_##object##_##verb, pthread_##object##_try##verb, EBUSY, kind, true,     \
	       (pthread_##object##_t *lock), (lock))                                           \
	LOCKER(pthread_##object##_timed##verb, pthread_##object##_try##verb, EBUSY, kind,      \
	       is_deadline(CLOCK_REALTIME, until),                                             \
	       (pthread_##object##_t *lock, const struct timespec *until), (lock, until))      \
	LOCKER(pthread_##object##_clock##verb, pthread_##object##_try##verb, EBUSY, kind,      \
	       is_deadline(clock, until),                                                      \
	       (pthread_##object##_t *lock, clockid_t clock, const struct timespec *until),    \
	       (lock, clock, until))

LOCKERS(mutex, lock, PROFD_LOCK_MUTEX)
LOCKERS(rwlock, rdlock, PROFD_LOCK_READ)
LOCKERS(rwlock, wrlock, PROFD_LOCK_WRITE)

#define IS_GLIBCS_MTX (locks_are_glibcs(next) && locks_are_glibcs(NEXT(mtx_trylock)))

LOCKER(mtx_lock, mtx_trylock, thrd_busy, PROFD_LOCK_MUTEX, IS_GLIBCS_MTX, (mtx_t *lock), (lock))
LOCKER(mtx_timedlock, mtx_trylock, thrd_busy, PROFD_LOCK_MUTEX,
       IS_GLIBCS_MTX && is_deadline(CLOCK_REALTIME, until),
       (mtx_t *lock, const struct timespec *until), (lock, until))
/* clang-format on */

static bool is_python_lock_wait(sem_t *semaphore)
{
	int value;
	return sem_getvalue(semaphore, &value) == 0 && value <= 0 &&
	       python_waits_for_lock(semaphore);
}

/* CPython's locks sleep on semaphores. Those of other code are signals as often as locks. */
#define SEMAPHORE_WAITER(name, parameters, arguments)                                 \
	static __attribute__((noinline)) int time_##name parameters                   \
	{                                                                             \
		if (!is_python_lock_wait(lock))                                       \
			return NEXT(name) arguments;                                  \
		uint64_t start = wait_begin(lock, PROFD_LOCK_MUTEX);                  \
		return wait_end(lock, PROFD_LOCK_MUTEX, start, NEXT(name) arguments); \
	}                                                                             \
	PROFD_API int name parameters                                                 \
	{                                                                             \
		__typeof__(&(name)) next = NEXT(name);                                \
		if (locks_are_traced() &&                                             \
		    interpreter_has_code_at((uintptr_t)__builtin_return_address(0)))  \
			return time_##name arguments;                                 \
		return next arguments;                                                \
	}

/* clang-format off */
SEMAPHORE_WAITER(sem_wait, (sem_t *lock), (lock))
SEMAPHORE_WAITER(sem_timedwait, (sem_t *lock, const struct timespec *until), (lock, until))
SEMAPHORE_WAITER(sem_clockwait, (sem_t *lock, clockid_t clock, const struct timespec *until),
		 (lock, clock, until))
/* clang-format on */

/* glibc's mtx_t is a pthread_mutex_t. */
#define UNLOCKER(name, parameters)                                \
	PROFD_API int name parameters                             \
	{                                                         \
		__typeof__(&(name)) next = NEXT(name);            \
		if (locks_are_traced() && locks_are_glibcs(next)) \
			conditions_before_unlock((void *)lock);   \
		return next(lock);                                \
	}

UNLOCKER(pthread_mutex_unlock, (pthread_mutex_t * lock))
UNLOCKER(mtx_unlock, (mtx_t * lock))
