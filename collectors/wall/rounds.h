/* The clock for rounds of polls of threads. It slows down where they would take too much. */
#pragma once

#include "collectors/capture.h"

struct rounds;

/* Runs one round, and returns the longest time for which it held a thread up. */
typedef uint64_t round_runner(void *data);

/* Before each call of @run, drains @capture and begins a round in its accounting. */
struct rounds *rounds_start(struct capture *capture, uint32_t frequency, round_runner *run,
			    void *data);
/* Closes time accounting. */
void rounds_free(struct rounds *rounds);
