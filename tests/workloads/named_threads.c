/* named_threads FORMAT COUNT: starts threads that sleep, named by FORMAT and their number. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *rest(void *unused)
{
	for (;;)
		pause();
	return NULL;
}

int main(int argc, char **argv)
{
	for (int i = 0; i < atoi(argv[2]); i++) {
		pthread_t thread;
		char name[16];
		snprintf(name, sizeof(name), argv[1], i);
		if (pthread_create(&thread, NULL, rest, NULL) || pthread_setname_np(thread, name))
			return 1;
	}
	puts("ready");
	fflush(stdout);
	rest(NULL);
}
