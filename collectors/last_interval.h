/* No reading of a process's mappings follows its last samples. This marks their names as uncertain
 * where its files, its records or the size of its code suggest that they are of other code. */
#pragma once

#include "collectors/capture.h"
#include "collectors/memory_sizes.h"

static inline uint64_t last_certain_time(const struct process *process)
{
	return MAX(process->compared_time, process->read_time);
}

/* For one process. */
struct last_interval *last_interval_new(void);
void last_interval_free(struct last_interval *interval);

/* At that @sample, the process had these @sizes. */
void last_interval_add(struct last_interval *interval, const struct sample *sample,
		       struct memory_sizes sizes);

/* For a process whose mappings will be read no more. It gets one note at most. */
void last_interval_judge(const struct last_interval *interval, struct process *process,
			 struct capture *capture);
