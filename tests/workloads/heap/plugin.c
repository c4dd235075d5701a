/* The library that plugin_host.c loads. */
#include <dlfcn.h>
#include <pthread.h>

#include "tests/workloads/workload.h"

void plugin_leaks(void);
void plugin_frees(void *first, void *second);
void plugin_waits(pthread_mutex_t *held);
const char *whose(void);
const char *plugin_asks(void);
void *plugin_loads(const char *name);

static void *volatile last;
static void (*volatile release)(void *) = free;

FRAME void plugin_leaks(void)
{
	last = malloc(4 << 20);
}

FRAME void plugin_frees(void *first, void *second)
{
	free(first);
	release(second);
}

FRAME void plugin_waits(pthread_mutex_t *held)
{
	int64_t until = clock_now(CLOCK_REALTIME) + MILLISECOND;
	pthread_mutex_timedlock(held, &(struct timespec){ until / SECOND, until % SECOND });
}

/* The program has one too. */
const char *whose(void)
{
	return "plugin";
}

FRAME const char *plugin_asks(void)
{
	return whose();
}

/* By this library's search path, which the program does not have. */
FRAME void *plugin_loads(const char *name)
{
	return dlopen(name, RTLD_NOW);
}
