/* glibc takes the mutex back inside pthread_cond_wait(), where no wrapper sees it, and any other
 * way of waiting could lose a wake-up. So the calls go through unchanged, and the threads around a
 * waiter keep its account: a signal notes when it was woken, and each contended unlock after that
 * adds the time for which the mutex was held. The time that it only waits for a CPU is left out. */
#include "agent/preload/conditions.h"

#include <errno.h>
#include <linux/futex.h>
#include <threads.h>

#include "agent/core/footprint.h"
#include "agent/preload/condition_layout.h"
#include "agent/preload/locks.h"
#include "agent/python/waits.h"

#define WORD_BITS 64
#define WORD_COUNT 64
#define BUCKET_BITS 7
#define NEVER UINT64_MAX
/* A signal under the mutex holds it about this long, which the waiter needs to wake up anyway. */
#define SHORTEST_WAIT 50000

/* From glibc's private headers. Static initializers keep a mutex's layout from changing. */
#define KIND_ROBUST_OR_INHERITING (16 | 32)

/* Unlike pthread_cleanup_push(), these need no C++ runtime, and a longjmp() runs the handler too.
 */
void cleanup_push(struct _pthread_cleanup_buffer *buffer, void (*handler)(void *),
		  void *argument) __asm__("_pthread_cleanup_push");
void cleanup_pop(struct _pthread_cleanup_buffer *buffer,
		 int runs_handler) __asm__("_pthread_cleanup_pop");

/* Not on the waiter's stack, so that others may look at it after it has gone.
 * Times are nanoseconds on CLOCK_MONOTONIC. */
struct waiter {
	const void *_Atomic condition, *_Atomic mutex;
	_Atomic uint64_t start, deadline;
	/* The time of its signal, or else its deadline. */
	_Atomic uint64_t wake;
	/* How long the mutex has been held since, as of @counted_until. */
	_Atomic uint64_t held, counted_until;
};

/* Bitmaps over 64 waiters: those in use, and those by the hash of either address. */
struct waiter_group {
	_Atomic uint64_t taken, by_condition[1 << BUCKET_BITS], by_mutex[1 << BUCKET_BITS];
	struct waiter waiters[WORD_BITS];
};

/* Each is mapped when the one before is full. */
static struct waiter_group *_Atomic groups[WORD_COUNT];

/* The last mutex with waiters that this thread took. */
static THREAD_LOCAL struct {
	const void *mutex;
	uint64_t time;
} taken;

static int wrefs_index = -1;

/* 0 where the layout is unknown, and so no wait is watched. */
static unsigned wrefs_of(const pthread_cond_t *condition)
{
	const unsigned *words = (const unsigned *)condition;
	return wrefs_index < 0 ? 0 : __atomic_load_n(&words[wrefs_index], __ATOMIC_RELAXED);
}

static size_t bucket_of(const void *address)
{
	return (uintptr_t)address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS);
}

/* 0 where reading the clock would kill the program. */
static uint64_t read_time(void)
{
	return profd_clock() ? clock_nanoseconds(CLOCK_MONOTONIC) : 0;
}

struct search {
	const void *address;
	bool is_mutex;
	size_t next_group;
	uint64_t rest;
};

static struct waiter *next_waiter(struct search *search)
{
	size_t bucket = bucket_of(search->address);
	for (;;) {
		while (search->rest) {
			struct waiter_group *group = groups[search->next_group - 1];
			struct waiter *waiter = &group->waiters[__builtin_ctzll(search->rest)];
			search->rest &= search->rest - 1;
			if ((search->is_mutex ? waiter->mutex : waiter->condition) ==
			    search->address)
				return waiter;
		}
		struct waiter_group *group =
			search->next_group < WORD_COUNT ? groups[search->next_group++] : NULL;
		if (!group)
			return NULL;
		search->rest =
			search->is_mutex ? group->by_mutex[bucket] : group->by_condition[bucket];
	}
}

#define EACH_WAITER(waiter, ...) \
	for (struct search search = { __VA_ARGS__ }; ((waiter) = next_waiter(&search));)

static uint64_t later(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

void conditions_after_lock(const void *mutex)
{
	if (groups[0] && next_waiter(&(struct search){ .address = mutex, .is_mutex = true })) {
		taken.mutex = mutex;
		taken.time = read_time();
	}
}

/* Whether the unlock is going to wake a thread, or try to. */
static bool is_contended(const pthread_mutex_t *mutex)
{
	unsigned word = __atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED);
	return word & (mutex->__data.__kind & KIND_ROBUST_OR_INHERITING ? FUTEX_WAITERS : 2);
}

void conditions_before_unlock(const pthread_mutex_t *mutex)
{
	if (!groups[0] || !is_contended(mutex))
		return;
	uint64_t now = 0, since = taken.mutex == mutex ? taken.time : 0;
	struct waiter *waiter;
	EACH_WAITER(waiter, .address = mutex, .is_mutex = true)
	{
		uint64_t from = later(later(waiter->wake, since), waiter->counted_until);
		if (from == NEVER)
			continue;
		now = now ?: read_time();
		if (from < now) {
			waiter->held += now - from;
			waiter->counted_until = now;
		}
	}
}

/* A signal may go to a waiter from before the recording, or come too early for the one that it was
 * noted for. While glibc still counts every waiter, none has begun to wait for the mutex. */
static void drop_false_starts(const pthread_cond_t *condition, unsigned count, uint64_t now)
{
	if (wrefs_of(condition) >> WREFS_COUNT_SHIFT < count)
		return;
	struct waiter *waiter;
	EACH_WAITER(waiter, .address = condition)
	{
		waiter->held = 0;
		waiter->counted_until = now;
	}
}

static void note_signal(const pthread_cond_t *condition, bool wakes_all)
{
	uint64_t now = 0;
	unsigned count = 0, woken = 0;
	struct waiter *waiter, *oldest = NULL;
	EACH_WAITER(waiter, .address = condition)
	{
		now = now ?: read_time();
		count++;
		if (waiter->wake <= now)
			woken++;
		else if (wakes_all)
			waiter->wake = now;
		else if (!oldest || waiter->start < oldest->start)
			oldest = waiter;
	}
	if (oldest)
		oldest->wake = now;
	if (woken)
		drop_false_starts(condition, count, now);
}

/* One thread's wait. */
struct watch {
	struct waiter_group *group;
	unsigned index;
	/* On the agent's clock. */
	uint64_t stamp;
	struct _pthread_cleanup_buffer cleanup;
};

static struct waiter_group *reach_group(size_t index)
{
	struct waiter_group *fresh =
		groups[index] ? NULL : profd_footprint_allocate(sizeof(struct waiter_group));
	if (fresh && !atomic_compare_exchange_strong(&groups[index],
						     &(struct waiter_group *){ NULL }, fresh))
		profd_footprint_unmap(fresh, sizeof(*fresh));
	return groups[index];
}

static bool take_waiter(struct watch *watch)
{
	for (size_t i = 0; i < WORD_COUNT && (watch->group = reach_group(i)); i++) {
		for (uint64_t used = watch->group->taken; ~used;) {
			watch->index = __builtin_ctzll(~used);
			if (atomic_compare_exchange_weak(&watch->group->taken, &used,
							 used | UINT64_C(1) << watch->index))
				return true;
		}
	}
	return false;
}

static void drop_waiter(struct waiter_group *group, unsigned index)
{
	const struct waiter *waiter = &group->waiters[index];
	uint64_t others = ~(UINT64_C(1) << index);
	group->by_condition[bucket_of(waiter->condition)] &= others;
	group->by_mutex[bucket_of(waiter->mutex)] &= others;
	group->taken &= others;
}

static void end_watch(void *data)
{
	const struct watch *watch = data;
	drop_waiter(watch->group, watch->index);
}

static uint64_t deadline_of(clockid_t clock, const struct timespec *until, uint64_t now)
{
	if (!until)
		return NEVER;
	__int128 rest = (__int128)until->tv_sec * NANOSECONDS_PER_SECOND + until->tv_nsec -
			(clock == CLOCK_MONOTONIC ? now : clock_nanoseconds(clock));
	return rest < 0 ? now : rest < NEVER - now ? now + (uint64_t)rest : NEVER;
}

static bool begin_watch(struct watch *watch, const void *condition, const void *mutex,
			clockid_t clock, const struct timespec *until)
{
	if (wrefs_index < 0) {
		profd_notice(ABI_NOTICE_CONDITIONS_UNKNOWN);
		return false;
	}
	if (wrefs_of(condition) & WREFS_SHARED)
		profd_notice(ABI_NOTICE_SHARED_CONDITION);
	conditions_before_unlock(mutex);
	if (!take_waiter(watch)) {
		profd_notice(ABI_NOTICE_MANY_WAITERS);
		return false;
	}
	struct waiter *waiter = &watch->group->waiters[watch->index];
	watch->stamp = profd_clock();
	uint64_t now = read_time(), deadline = now ? deadline_of(clock, until, now) : NEVER;
	*waiter = (struct waiter){ condition, mutex, now, deadline, deadline, 0, 0 };
	watch->group->by_condition[bucket_of(condition)] |= UINT64_C(1) << watch->index;
	watch->group->by_mutex[bucket_of(mutex)] |= UINT64_C(1) << watch->index;
	cleanup_push(&watch->cleanup, end_watch, watch);
	return true;
}

/* glibc may have woken another waiter than the oldest, which then takes over that one's account. */
static uint64_t take_others_account(const struct waiter *own)
{
	struct waiter *waiter;
	EACH_WAITER(waiter, .address = own->condition)
	{
		if (waiter->wake != waiter->deadline) {
			waiter->wake = waiter->deadline;
			return atomic_exchange(&waiter->held, 0);
		}
	}
	return 0;
}

static void finish_watch(struct watch *watch, bool has_timed_out)
{
	const struct waiter *waiter = &watch->group->waiters[watch->index];
	const void *mutex = waiter->mutex;
	uint64_t stamp = profd_clock(), now = read_time(), start = waiter->start;
	uint64_t held = waiter->held, overdue = now - waiter->deadline;
	if (has_timed_out)
		held = waiter->deadline > now ? 0 : held < overdue ? held : overdue;
	else if (waiter->wake > now)
		held = take_others_account(waiter);
	cleanup_pop(&watch->cleanup, true);
	if (held >= SHORTEST_WAIT && start < now) {
		/* The event takes its duration on the agent's clock. */
		double share = held < now - start ? (double)held / (double)(now - start) : 1;
		PROFD_RAISE(lock_contention, (uintptr_t)mutex, PROFD_LOCK_MUTEX);
		PROFD_RAISE(lock_acquired, (uintptr_t)mutex,
			    (uint64_t)(share * (double)(stamp - watch->stamp)));
	}
	taken.mutex = mutex;
	taken.time = now;
}

static clockid_t clock_of(const pthread_cond_t *condition)
{
	return wrefs_of(condition) & WREFS_MONOTONIC ? CLOCK_MONOTONIC : CLOCK_REALTIME;
}

/* The watch has a frame of its own, so that the wrapper ends in a tail call without it. */
#define WAITER(wrapper, name, timed_out, is_valid, clock, until, parameters, arguments) \
	static __attribute__((noinline)) int watch_##name parameters                    \
	{                                                                               \
		struct watch watch;                                                     \
		bool is_watched = begin_watch(&watch, condition, mutex, clock, until);  \
		int result = NEXT(name) arguments;                                      \
		if (is_watched)                                                         \
			finish_watch(&watch, result == (timed_out));                    \
		return result;                                                          \
	}                                                                               \
	PROFD_API int wrapper parameters;                                               \
	int wrapper parameters                                                          \
	{                                                                               \
		__typeof__(&(name)) next = NEXT(name);                                  \
		if (locks_are_traced() && locks_are_glibcs(next) && (is_valid) &&       \
		    !python_is_gil_mutex(mutex, __builtin_return_address(0)))           \
			return watch_##name arguments;                                  \
		return next arguments;                                                  \
	}

#define SIGNALLER(wrapper, name, wakes_all, parameters)                      \
	PROFD_API int wrapper parameters;                                    \
	int wrapper parameters                                               \
	{                                                                    \
		__typeof__(&(name)) next = NEXT(name);                       \
		if (groups[0])                                               \
			note_signal((pthread_cond_t *)condition, wakes_all); \
		return next(condition);                                      \
	}

/* glibc still has an older kind of condition variable under these names, for programs that ask for
 * its version or for none. They must not get the new functions. */
#define ONLY_NEW_VERSION(name) __asm__(".symver new_" #name ", " #name "@" ABI_CONDITION_VERSION);

/* clang-format off */
ONLY_NEW_VERSION(pthread_cond_wait)
ONLY_NEW_VERSION(pthread_cond_timedwait)
ONLY_NEW_VERSION(pthread_cond_signal)
ONLY_NEW_VERSION(pthread_cond_broadcast)

WAITER(new_pthread_cond_wait, pthread_cond_wait, ETIMEDOUT, true, 0, NULL,
       (pthread_cond_t *condition, pthread_mutex_t *mutex), (condition, mutex))
WAITER(new_pthread_cond_timedwait, pthread_cond_timedwait, ETIMEDOUT,
       is_deadline(CLOCK_REALTIME, until), clock_of(condition), until,
       (pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *until),
       (condition, mutex, until))
WAITER(pthread_cond_clockwait, pthread_cond_clockwait, ETIMEDOUT, is_deadline(clock, until), clock,
       until,
       (pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
	const struct timespec *until),
       (condition, mutex, clock, until))
SIGNALLER(new_pthread_cond_signal, pthread_cond_signal, false, (pthread_cond_t *condition))
SIGNALLER(new_pthread_cond_broadcast, pthread_cond_broadcast, true, (pthread_cond_t *condition))

/* glibc's cnd_t is a pthread_cond_t. */
WAITER(cnd_wait, cnd_wait, thrd_timedout, true, 0, NULL, (cnd_t *condition, mtx_t *mutex),
       (condition, mutex))
WAITER(cnd_timedwait, cnd_timedwait, thrd_timedout, is_deadline(CLOCK_REALTIME, until),
       CLOCK_REALTIME, until, (cnd_t *condition, mtx_t *mutex, const struct timespec *until),
       (condition, mutex, until))
SIGNALLER(cnd_signal, cnd_signal, false, (cnd_t *condition))
SIGNALLER(cnd_broadcast, cnd_broadcast, true, (cnd_t *condition))
/* clang-format on */

/* The waiters are threads that the child does not have. */
static void drop_all_waiters(void)
{
	for (size_t i = 0; i < WORD_COUNT && groups[i]; i++)
		for (uint64_t rest = groups[i]->taken; rest; rest &= rest - 1)
			drop_waiter(groups[i], __builtin_ctzll(rest));
}

void conditions_start(void)
{
	struct condition_functions glibc = { locks_find_in_glibc("pthread_cond_init"),
					     locks_find_in_glibc("pthread_cond_destroy"),
					     locks_find_in_glibc("pthread_condattr_setclock"),
					     locks_find_in_glibc("pthread_condattr_setpshared") };
	if (glibc.init && glibc.destroy && glibc.set_clock && glibc.set_shared)
		wrefs_index = condition_find_wrefs(glibc);
	pthread_atfork(NULL, NULL, drop_all_waiters);
}
