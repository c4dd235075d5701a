/* Keeps the library's own walks and the program's forks apart. */
#include "agent/preload/loader_list.h"

#include <pthread.h>

#include "agent/wrappers/next.h"

/* About a second. The other side may be waiting for a lock that this thread holds. */
#define MOST_NAPS 8000

/* Each side raises its own count before it reads the other's. */
static _Atomic int walks, forks;
/* The calling thread's share, for which it must not wait in a signal handler or a fork's. */
static THREAD_LOCAL int own_walks, own_forks;

static void before_fork(void)
{
	own_forks++;
	forks++;
	for (unsigned naps = 0; walks > own_walks && naps < MOST_NAPS; naps++)
		system_nap(1);
}

static void after_fork_in_parent(void)
{
	forks--;
	own_forks--;
}

static void after_fork_in_child(void)
{
	walks = own_walks;
	forks = --own_forks;
}

void loader_list_start(void)
{
	pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

bool loader_list_try_enter(void)
{
	walks++;
	if (forks > 0 && !own_forks && !own_walks) {
		walks--;
		return false;
	}
	own_walks++;
	return true;
}

void loader_list_force_enter(void)
{
	walks++;
	own_walks++;
}

void loader_list_leave(void)
{
	own_walks--;
	walks--;
}

int loader_list_walk(object_visitor *visit, void *data)
{
	unsigned naps = 0;
	for (; naps < MOST_NAPS && !loader_list_try_enter(); naps++)
		system_nap(1);
	if (naps == MOST_NAPS)
		loader_list_force_enter();
	int result = NEXT(dl_iterate_phdr)(visit, data);
	loader_list_leave();
	return result;
}
