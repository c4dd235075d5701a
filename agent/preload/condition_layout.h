/* Finds the word that glibc calls a condition variable's __wrefs. The library that runs need not be
 * the one whose headers were compiled: 2.25 brought the word, and 2.41 moved it. */
#pragma once

#include <pthread.h>
#include <time.h>

/* Its flags, above which it counts the waiters. */
#define WREFS_SHARED 1
#define WREFS_MONOTONIC 2
#define WREFS_DESTROYED 4
#define WREFS_COUNT_SHIFT 3

/* Another library's wrappers of these may not be ready for a call. */
struct condition_functions {
	__typeof__(&pthread_cond_init) init;
	__typeof__(&pthread_cond_destroy) destroy;
	__typeof__(&pthread_condattr_setclock) set_clock;
	__typeof__(&pthread_condattr_setpshared) set_shared;
};

union condition_words {
	pthread_cond_t condition;
	unsigned words[sizeof(pthread_cond_t) / sizeof(unsigned)];
};

/* The index of the one word that shows each flag when it should, or -1. Makes no system call. */
static inline int condition_find_wrefs(struct condition_functions library)
{
	pthread_condattr_t attributes = { 0 };
	library.set_clock(&attributes, CLOCK_MONOTONIC);
	union condition_words monotonic = { 0 }, destroyed = { 0 };
	library.init(&monotonic.condition, &attributes);
	library.set_shared(&attributes, PTHREAD_PROCESS_SHARED);
	library.init(&destroyed.condition, &attributes);
	library.destroy(&destroyed.condition);
	int found = -1;
	for (unsigned i = 0; i < sizeof(monotonic.words) / sizeof(*monotonic.words); i++) {
		if (!monotonic.words[i] && !destroyed.words[i])
			continue;
		if (found >= 0 || monotonic.words[i] != WREFS_MONOTONIC ||
		    destroyed.words[i] != (WREFS_SHARED | WREFS_MONOTONIC | WREFS_DESTROYED))
			return -1;
		found = (int)i;
	}
	return found;
}
