/* Two threads take two mutexes in opposite orders, with any C library. */
#include <pthread.h>
#include <stdio.h>

static pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER, journal = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both;

static void *audit(void *unused)
{
	pthread_setname_np(pthread_self(), "audit");
	pthread_mutex_lock(&journal);
	pthread_barrier_wait(&both);
	pthread_mutex_lock(&accounts);
	return NULL;
}

int main(void)
{
	pthread_barrier_init(&both, NULL, 2);
	pthread_t thread;
	pthread_create(&thread, NULL, audit, NULL);
	pthread_mutex_lock(&accounts);
	pthread_barrier_wait(&both);
	puts("ready");
	fflush(stdout);
	pthread_mutex_lock(&journal);
}
