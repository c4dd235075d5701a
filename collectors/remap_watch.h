/* The kernel writes no record of mremap(), which can put other code in the place of a file's. So
 * the mappings of processes that are being sampled are compared with procfs now and then, and
 * their files with what they held when they were opened. */
#pragma once

#include "collectors/capture.h"
#include "collectors/memory_sizes.h"

struct remap_watch *remap_watch_new(struct capture *capture);
void remap_watch_free(struct remap_watch *watch);

/* A stack of @process was taken at @time. Quick. */
void remap_watch_add(struct remap_watch *watch, struct process *process, uint64_t time);

/* At that @sample, the process had these @sizes. Quick. */
void remap_watch_add_sizes(struct remap_watch *watch, const struct sample *sample,
			   struct memory_sizes sizes);

/* The kernel has copied @size bytes for such a stack, knowing nothing of its end. A note tells if
 * the next reading shows a device there. */
void remap_watch_add_copy(struct remap_watch *watch, const struct thread *thread, uint64_t start,
			  uint64_t size);

/* Before a drain: reads the mappings that are due. */
void remap_watch_read(struct remap_watch *watch, uint64_t now);
/* The same at a recording's end, for all that were sampled since their last reading. True if any.
 */
bool remap_watch_read_last(struct remap_watch *watch);
/* After it, when all records up to that reading are applied: takes over what none has told. */
void remap_watch_compare(struct remap_watch *watch);
/* Once the recording has had its last drain: judges the processes that no reading has reached. */
void remap_watch_finish(struct remap_watch *watch);

/* For a collector that has just read the mappings itself. */
void remap_watch_check_files(struct remap_watch *watch, struct process *process);
