/* How the time of each thread and process divides into running, runnable and waiting. */
#pragma once

#include "analysis/profile/profile.h"

/* To sleep, to be stopped and to wait for the GIL are all waiting. */
enum split_part { SPLIT_RUNNING, SPLIT_RUNNABLE, SPLIT_WAITING, SPLIT_PARTS };

struct split {
	uint64_t weights[SPLIT_PARTS];
};

struct thread_split {
	uint32_t thread;
	struct split split;
};

/* Only wall time divides so. */
bool profile_has_splits(const struct profile *profile);

/* Passes over the rows of tasks. */
void split_add_row(struct split *split, const struct profile *profile, struct profile_row row);
uint64_t split_total(const struct split *split);
/* Puts first the one that ran or could have run for longer. */
int split_compare(const struct split *a, const struct split *b);

/* For g_free(). By the number of the thread. */
struct split *split_threads(const struct profile *profile);
/* Of struct thread_split, the busiest first. */
GArray *rank_thread_splits(const struct profile *profile);
