/* Blocks whose start or end is easily missed. The first argument chooses a scene. */
#include <malloc.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

#define MIB ((size_t)1 << 20)
#define THREADS 4
#define ROUNDS 300

static void *volatile last;
static volatile size_t too_much = SIZE_MAX / 2, nothing;

FRAME static void survives_realloc(void)
{
	void *block = malloc(2 * MIB);
	if (realloc(block, too_much) || reallocarray(block, too_much, 4))
		abort();
}

FRAME static void freed_after_realloc(void)
{
	void *block = malloc(2 * MIB), *other = malloc(2 * MIB);
	last = realloc(block, too_much);
	free(block);
	last = realloc(other, nothing);
}

FRAME static void *moves(void)
{
	return realloc(last = malloc(2 * MIB), 16 * MIB);
}

FRAME static void keeps(void)
{
	last = malloc(2 * MIB);
}

/* What one thread's realloc() unmaps, another's malloc() maps at once. */
static void *race(void *unused)
{
	for (int i = 0; i < ROUNDS; i++) {
		free(moves());
		keeps();
	}
	return NULL;
}

static pthread_barrier_t cue;

FRAME static void allocates_little(void)
{
	for (int i = 0; i < 128; i++)
		free(last = malloc(1024));
}

static void *await_recording(void *unused)
{
	free(last = malloc(1));
	pthread_barrier_wait(&cue);
	pthread_barrier_wait(&cue);
	allocates_little();
	return NULL;
}

/* 128 KiB in each of many threads that are older than the recording. */
static void crowd(int count)
{
	pthread_t *threads = calloc(count, sizeof(*threads));
	pthread_barrier_init(&cue, NULL, count + 1);
	for (int i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, await_recording, NULL);
	pthread_barrier_wait(&cue);
	await_cue("ready");
	pthread_barrier_wait(&cue);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	free(threads);
}

FRAME static void before_exec(void)
{
	last = malloc(3 * MIB);
}

FRAME static void after_exec(void)
{
	last = malloc(4 * MIB);
}

static void *replace(void *command)
{
	execv(*(char **)command, command);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];
	mallopt(M_MMAP_THRESHOLD, MIB);
	if (strcmp(argv[1], "realloc") == 0) {
		survives_realloc();
		freed_after_realloc();
	} else if (strcmp(argv[1], "race") == 0) {
		for (int i = 0; i < THREADS; i++)
			pthread_create(&threads[i], NULL, race, NULL);
		for (int i = 0; i < THREADS; i++)
			pthread_join(threads[i], NULL);
	} else if (strcmp(argv[1], "crowd") == 0) {
		crowd(atoi(argv[2]));
	} else if (strcmp(argv[1], "last") == 0) {
		after_exec();
	} else {
		before_exec();
		if (strcmp(argv[1], "exec") == 0) {
			replace(argv + 2);
		} else if (strcmp(argv[1], "thread-exec") == 0) {
			pthread_create(threads, NULL, replace, argv + 2);
			pthread_join(threads[0], NULL);
		} else if (vfork() == 0) {
			execv(argv[2], argv + 2);
			_exit(1);
		}
		wait(NULL);
	}
}
