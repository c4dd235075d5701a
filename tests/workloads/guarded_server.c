/* guarded_server undumpable|UID [leap]: makes itself undumpable, or becomes that user, and crashes
 * in serve() after a line of input, while another thread waits in stand_by(). With "leap" it
 * crashes by a frame that leaps into its stack's guard. */
#include <grp.h>
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

#define STACK_SIZE (128 << 10)

static int *volatile nowhere;
static pthread_barrier_t barrier;

FRAME static void *stand_by(void *unused)
{
	pthread_barrier_wait(&barrier);
	for (;;)
		pause();
	return NULL;
}

FRAME static void serve(void)
{
	*nowhere = 1;
}

FRAME static void *leap(void *unused)
{
	volatile char *room = __builtin_alloca(2 * STACK_SIZE);
	room[STACK_SIZE / 2] = 1;
	return NULL;
}

static int guard(const char *way)
{
	if (strcmp(way, "undumpable") == 0)
		return prctl(PR_SET_DUMPABLE, 0);
	return setgroups(0, NULL) || setgid(atoi(way)) || setuid(atoi(way));
}

int main(int argc, char **argv)
{
	pthread_t thread;
	pthread_barrier_init(&barrier, NULL, 2);
	if (guard(argv[1]) != 0 || pthread_create(&thread, NULL, stand_by, NULL) != 0)
		return EXIT_FAILURE;
	pthread_barrier_wait(&barrier);
	if (write(STDOUT_FILENO, "ready\n", 6) < 0 || read(STDIN_FILENO, &(char){ 0 }, 1) < 0)
		return EXIT_FAILURE;
	if (argc < 3)
		serve();
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	pthread_attr_setguardsize(&attributes, 4 * STACK_SIZE);
	return pthread_create(&thread, &attributes, leap, NULL) || pthread_join(thread, NULL);
}
