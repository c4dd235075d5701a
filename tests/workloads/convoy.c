/* convoy computes|sleeps|chain: threads that wait for one culprit, beside a decoy that does the
 * same work without a lock. In a chain the waiters wait for a middle thread, and that for the
 * holder. */
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <string.h>

#include "workload.h"

#define WAITERS 3
/* Long beside the time that a busy machine takes to pass a lock on. */
#define HOLD (300 * MILLISECOND)

static pthread_mutex_t outer = PTHREAD_MUTEX_INITIALIZER, inner = PTHREAD_MUTEX_INITIALIZER;
static sem_t middle_may_start, waiter_may_start[WAITERS], has_passed;
static bool sleeps, is_chain;

FRAMELESS void work(void)
{
	if (sleeps)
		nanosleep(&(struct timespec){ .tv_nsec = HOLD }, NULL);
	else
		burn(HOLD);
}

FRAME static void work_with_lock(void)
{
	work();
}

FRAME static void work_without_lock(void)
{
	work();
}

FRAME static void wait_for_lock(void)
{
	pthread_mutex_lock(&outer);
	pthread_mutex_unlock(&outer);
}

FRAME static void wait_for_inner_lock(void)
{
	pthread_mutex_lock(&inner);
	pthread_mutex_unlock(&inner);
}

static void start_waiters(void)
{
	for (int i = 0; i < WAITERS; i++)
		sem_post(&waiter_may_start[i]);
}

static void *waiter(void *may_start)
{
	while (sem_wait(may_start) == 0) {
		wait_for_lock();
		sem_post(&has_passed);
	}
	return NULL;
}

static void *middle(void *unused)
{
	while (sem_wait(&middle_may_start) == 0) {
		pthread_mutex_lock(&outer);
		start_waiters();
		wait_for_inner_lock();
		pthread_mutex_unlock(&outer);
	}
	return NULL;
}

static void *holder(void *unused)
{
	pthread_mutex_t *lock = is_chain ? &inner : &outer;
	while (pthread_mutex_lock(lock) == 0) {
		if (is_chain)
			sem_post(&middle_may_start);
		else
			start_waiters();
		work_with_lock();
		pthread_mutex_unlock(lock);
		for (int i = 0; i < WAITERS; i++)
			sem_wait(&has_passed);
		puts("round");
		fflush(stdout);
	}
	return NULL;
}

static void *decoy(void *unused)
{
	for (;;)
		work_without_lock();
	return NULL;
}

static void start(const char *name, void *(*run)(void *), void *argument)
{
	pthread_t thread;
	pthread_create(&thread, NULL, run, argument);
	pthread_setname_np(thread, name);
}

int main(int argc, char **argv)
{
	sleeps = strcmp(argv[1], "sleeps") == 0;
	is_chain = strcmp(argv[1], "chain") == 0;
	sem_init(&middle_may_start, 0, 0);
	sem_init(&has_passed, 0, 0);
	for (int i = 0; i < WAITERS; i++) {
		sem_init(&waiter_may_start[i], 0, 0);
		start("waiter", waiter, &waiter_may_start[i]);
	}
	start("middle", middle, NULL);
	start("decoy", decoy, NULL);
	start("holder", holder, NULL);
	await_cue("ready");
}
