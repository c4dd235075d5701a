// Waits for mutexes in every way. Each scene prints the waiter's name, the nanoseconds for which it
// must have waited, and those for which it can have.
#include <pthread.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <fstream>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "tests/workloads/workload.h"

static const int64_t HOLD = 30 * MILLISECOND;

// To glibc the types of POSIX, C11 and C++ are the same.
static std::mutex cpp_mutex;
static std::condition_variable cpp_condition;
static pthread_mutex_t *const mutex = cpp_mutex.native_handle();
static pthread_cond_t *const condition = cpp_condition.native_handle();
static mtx_t *const c11_mutex = (mtx_t *)mutex;
static cnd_t *const c11_condition = (cnd_t *)condition;
static std::atomic<int64_t> deadline;
static bool is_ready;

static timespec from_now(clockid_t clock, int64_t time)
{
	deadline = clock_now(CLOCK_MONOTONIC) + time;
	time += clock_now(clock);
	return { time / SECOND, time % SECOND };
}

#define WAITER(name, clock, time, ...)                                   \
	extern "C" FRAME void name()                                     \
	{                                                                \
		std::unique_lock<std::mutex> lock(cpp_mutex);            \
		[[maybe_unused]] timespec until = from_now(clock, time); \
		while (!is_ready)                                        \
			__VA_ARGS__;                                     \
	}
#define LONG (600 * SECOND)

WAITER(posix_wait, CLOCK_REALTIME, LONG, pthread_cond_wait(condition, mutex))
WAITER(posix_timed, CLOCK_REALTIME, LONG, pthread_cond_timedwait(condition, mutex, &until))
WAITER(posix_clock, CLOCK_MONOTONIC, LONG,
       pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &until))
WAITER(c11_wait, CLOCK_REALTIME, LONG, cnd_wait(c11_condition, c11_mutex))
WAITER(c11_timed, CLOCK_REALTIME, LONG, cnd_timedwait(c11_condition, c11_mutex, &until))
WAITER(cpp_wait, CLOCK_REALTIME, LONG, cpp_condition.wait(lock))
WAITER(cpp_timed, CLOCK_REALTIME, LONG, cpp_condition.wait_for(lock, std::chrono::hours(1)))
WAITER(robust_wait, CLOCK_REALTIME, LONG, pthread_cond_wait(condition, mutex))
WAITER(crowd, CLOCK_REALTIME, LONG, pthread_cond_wait(condition, mutex))
WAITER(only_sleeps, CLOCK_REALTIME, LONG, pthread_cond_wait(condition, mutex))
WAITER(is_cancelled, CLOCK_REALTIME, LONG, pthread_cond_wait(condition, mutex))

#define OUTWAITER(name, clock)                                   \
	WAITER(name, clock, HOLD, until = from_now(clock, HOLD), \
	       pthread_cond_timedwait(condition, mutex, &until))

OUTWAITER(times_out, CLOCK_REALTIME)
OUTWAITER(times_out_monotonic, CLOCK_MONOTONIC)

extern "C" FRAME void c11_lock()
{
	mtx_lock(c11_mutex);
	mtx_unlock(c11_mutex);
}

extern "C" FRAME void c11_timed_lock()
{
	timespec until = from_now(CLOCK_REALTIME, LONG);
	mtx_timedlock(c11_mutex, &until);
	mtx_unlock(c11_mutex);
}

struct Waiter {
	std::atomic<pid_t> tid{ 0 };
	std::thread thread;

	explicit Waiter(void (*wait)())
	    : thread([this, wait] {
		      tid = gettid();
		      wait();
	      })
	{
	}

	// Until the kernel has it asleep on a word of @object.
	template <typename Object> void await_sleep_on(Object *object)
	{
		for (;; usleep(100)) {
			long call = -1;
			uintptr_t word = 0;
			std::ifstream("/proc/self/task/" + std::to_string(tid) + "/syscall") >>
				call >> std::hex >> word;
			if (call == SYS_futex && word - (uintptr_t)object < sizeof(*object))
				return;
		}
	}
};

// The mutex is held, and none of @waiters was due for it before @start.
static void hold(const char *name, int64_t start, std::vector<Waiter *> waiters)
{
	for (Waiter *waiter : waiters)
		waiter->await_sleep_on(mutex);
	usleep(HOLD / MICROSECOND);
	is_ready = true;
	pthread_mutex_unlock(mutex);
	for (Waiter *waiter : waiters)
		waiter->thread.join();
	is_ready = false;
	int64_t count = waiters.size();
	printf("%s %ld %ld\n", name, count * HOLD, count * (clock_now(CLOCK_MONOTONIC) - start));
}

static void lock_scene(const char *name, void (*wait)())
{
	pthread_mutex_lock(mutex);
	int64_t start = clock_now(CLOCK_MONOTONIC);
	Waiter waiter(wait);
	hold(name, start, { &waiter });
}

// The waiter first sleeps on the condition, with the mutex held, for time that must not count.
static void signal_scene(const char *name, void (*wait)(), std::function<void()> signal,
			 int count = 1)
{
	std::vector<Waiter *> waiters;
	for (int i = 0; i < count; i++) {
		waiters.push_back(new Waiter(wait));
		waiters.back()->await_sleep_on(condition);
	}
	pthread_mutex_lock(mutex);
	usleep(HOLD / MICROSECOND);
	int64_t start = clock_now(CLOCK_MONOTONIC);
	signal();
	hold(name, start, waiters);
}

static void timeout_scene(const char *name, void (*wait)())
{
	Waiter waiter(wait);
	waiter.await_sleep_on(condition);
	pthread_mutex_lock(mutex);
	hold(name, deadline, { &waiter });
}

// Signalled without the mutex, which is then free.
static void sleep_scene()
{
	Waiter waiter(only_sleeps);
	waiter.await_sleep_on(condition);
	usleep(HOLD / MICROSECOND);
	cpp_mutex.lock();
	is_ready = true;
	cpp_mutex.unlock();
	pthread_cond_signal(condition);
	waiter.thread.join();
	is_ready = false;
}

// More often than the agent has room for waiters. Each leaves through the lock's destructor.
static void cancel_scene(int count)
{
	for (int i = 0; i < count; i++) {
		pthread_t thread;
		void *result;
		pthread_create(
			&thread, nullptr, [](void *none) { return is_cancelled(), none; }, nullptr);
		pthread_cancel(thread);
		pthread_join(thread, &result);
		if (result != PTHREAD_CANCELED || !cpp_mutex.try_lock())
			abort();
		cpp_mutex.unlock();
	}
}

extern "C" {
int old_init(void *condition, void *attributes);
int old_timedwait(void *condition, pthread_mutex_t *mutex, const timespec *until);
int old_signal(void *condition);
int old_destroy(void *condition);
}
__asm__(".symver old_init, pthread_cond_init@GLIBC_2.2.5\n"
	".symver old_timedwait, pthread_cond_timedwait@GLIBC_2.2.5\n"
	".symver old_signal, pthread_cond_signal@GLIBC_2.2.5\n"
	".symver old_destroy, pthread_cond_destroy@GLIBC_2.2.5");

// glibc's first kind of condition variable is a pointer, and what follows it stays as it is.
static void old_version_scene()
{
	std::vector<void *> old(8, &old);
	timespec past = {};
	std::lock_guard<std::mutex> lock(cpp_mutex);
	if (old_init(old.data(), nullptr) || old_signal(old.data()) ||
	    old_timedwait(old.data(), mutex, &past) != ETIMEDOUT || old_destroy(old.data()))
		abort();
	for (size_t i = 1; i < old.size(); i++)
		if (old[i] != &old)
			abort();
}

#define SCENE(kind, waiter, ...) kind##_scene(#waiter, waiter, ##__VA_ARGS__)

int main()
{
	cancel_scene(4200);
	old_version_scene();
	sleep_scene();
	SCENE(lock, c11_lock);
	SCENE(lock, c11_timed_lock);
	SCENE(signal, posix_wait, [] { pthread_cond_signal(condition); });
	SCENE(signal, posix_timed, [] { pthread_cond_broadcast(condition); });
	SCENE(signal, posix_clock, [] { pthread_cond_signal(condition); });
	SCENE(signal, c11_wait, [] { cnd_signal(c11_condition); });
	SCENE(signal, c11_timed, [] { cnd_broadcast(c11_condition); });
	SCENE(signal, cpp_wait, [] { cpp_condition.notify_one(); });
	SCENE(signal, cpp_timed, [] { cpp_condition.notify_all(); });
	SCENE(
		signal, crowd, [] { cpp_condition.notify_all(); }, 70);
	SCENE(timeout, times_out);

	pthread_condattr_t monotonic;
	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_cond_init(condition, &monotonic);
	SCENE(timeout, times_out_monotonic);

	pthread_mutexattr_t robust;
	pthread_mutexattr_init(&robust);
	pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(mutex, &robust);
	SCENE(signal, robust_wait, [] { pthread_cond_signal(condition); });
}
