/* For sanitizer builds, as C or C++: does what the preload library watches, then makes the error
 * that its argument names, if any. */
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

#ifdef __cplusplus
#include <stdexcept>
#include <string>
#endif

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static long total;
static char *volatile block;
static volatile int shared;
static int has_written;
static volatile sig_atomic_t signals;

FRAME static void *allocate(void *unused)
{
	for (int i = 0; i < 500; i++) {
		char *bytes = (char *)calloc(1, 100 + i);
		char *volatile grown = (char *)realloc(bytes, 8000);
		pthread_mutex_lock(&mutex);
		total += 1 + grown[i];
		pthread_mutex_unlock(&mutex);
		free(grown);
	}
#ifdef __cplusplus
	try {
		throw std::runtime_error(std::string(100, 'x'));
	} catch (const std::exception &) {
	}
#endif
	return NULL;
}

static void count_signal(int number)
{
	signals = signals + 1;
}

FRAME static void work(void)
{
	pthread_t threads[3];
	for (int i = 0; i < 3; i++)
		pthread_create(&threads[i], NULL, allocate, NULL);
	for (int i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);

	signal(SIGUSR1, count_signal);
	raise(SIGUSR1);
	void *library = dlopen("libresolv.so.2", RTLD_NOW);
	int closed = library ? dlclose(library) : -1, status = 0;
	if (fork() == 0) {
		allocate(NULL);
		_exit(5);
	}
	wait(&status);
	burn(60 * MILLISECOND);
	printf("total %ld, signals %d, dlclose %d, child %d\n", total, signals, closed, status);
	fflush(stdout);
}

/* Its own thread, so that no live stack or register still points to the blocks. */
FRAME static void *leak(void *unused)
{
	block = (char *)malloc(3 << 20);
	block = (char *)malloc(77);
	block = NULL;
	return NULL;
}

/* Relaxed atomics fix the order of the writes, and do not synchronise them. */
FRAME static void *write_first(void *unused)
{
	shared = 1;
	__atomic_store_n(&has_written, 1, __ATOMIC_RELAXED);
	while (__atomic_load_n(&has_written, __ATOMIC_RELAXED))
		sched_yield();
	return NULL;
}

FRAME static void race(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, write_first, NULL);
	while (!__atomic_load_n(&has_written, __ATOMIC_RELAXED))
		sched_yield();
	shared = 2;
	__atomic_store_n(&has_written, 0, __ATOMIC_RELAXED);
	pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
	work();
	if (strcmp(argv[1], "use-after-free") == 0) {
		block = (char *)malloc(3 << 20);
		free(block);
		block[1000] = 1;
	} else if (strcmp(argv[1], "null") == 0) {
		block[8] = 1;
	} else if (strcmp(argv[1], "leak") == 0) {
		pthread_t thread;
		pthread_create(&thread, NULL, leak, NULL);
		pthread_join(thread, NULL);
	} else if (strcmp(argv[1], "race") == 0) {
		race();
	}
	puts("finished");
	return 0;
}
