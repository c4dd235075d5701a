/* collector: while a library is loaded, a second thread holds the load up
 * until the loading thread has taken a signal. Build with -rdynamic. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

#include "tests/workloads/workload.h"

static pthread_t main_thread;
static sem_t loading, suspended, resumed;
static volatile int is_armed;

/* Each library's start calls this. */
void __gmon_start__(void);
void __gmon_start__(void)
{
	if (!is_armed)
		return;
	is_armed = 0;
	sem_post(&loading);
	while (sem_wait(&resumed) != 0)
		continue;
}

static void on_signal(int number)
{
	sem_post(&suspended);
}

static void *collect(void *unused)
{
	sem_wait(&loading);
	pthread_kill(main_thread, SIGUSR1);
	sem_wait(&suspended);
	puts("collected");
	sem_post(&resumed);
	return NULL;
}

int main(void)
{
	signal(SIGUSR1, on_signal);
	sem_init(&loading, 0, 0);
	sem_init(&suspended, 0, 0);
	sem_init(&resumed, 0, 0);
	main_thread = pthread_self();
	/* Too small to be borrowed. */
	pthread_attr_t small;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 32 << 10);
	pthread_create(&(pthread_t){ 0 }, &small, collect, NULL);
	is_armed = 1;
	await_cue("ready");
}
