/* Locks all its memory under an ordinary user's default limit, as a real-time program does, and
 * then starts a thread and a child. */
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

FRAME static void *work(void *unused)
{
	for (int i = 0; i < 1000; i++) {
		char *volatile block = malloc(10000);
		free(block);
	}
	burn(100 * MILLISECOND);
	return NULL;
}

static int lock_and_work(void)
{
	printf("mlockall: %d\n", mlockall(MCL_CURRENT | MCL_FUTURE));
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 128 << 10);
	pthread_t thread;
	int error = pthread_create(&thread, &attributes, work, NULL);
	printf("pthread_create: %d\n", error);
	fflush(stdout);
	return error ? error : pthread_join(thread, NULL);
}

int main(void)
{
	setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 8 << 20, 8 << 20 });
	lock_and_work();
	if (fork() == 0)
		return lock_and_work();
	int status;
	wait(&status);
	printf("finished, and the child with %d\n", status);
	return 0;
}
