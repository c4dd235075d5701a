/* Finds what a polled thread waits on, and gives all waits on one thing one object. */
#pragma once

#include "collectors/sample.h"
#include "collectors/wall/wait_call.h"
#include "stacks/target/process_table.h"

struct wait_objects;

/* Borrows @processes. */
struct wait_objects *wait_objects_new(struct process_table *processes);
void wait_objects_free(struct wait_objects *objects);

/* From what BPF has read with the poll. NULL where nothing is known. The object is good until the
 * next call of any of these, or the next change to the processes. */
struct wait_object *wait_objects_find(struct wait_objects *objects, const struct sample *sample,
				      struct wait_call call, const struct descriptor_facts *facts);

/* The same for a file alone, without its peer. */
struct wait_object *wait_objects_find_file(struct wait_objects *objects,
					   const struct descriptor_facts *facts);

/* The same from procfs. It holds only if the thread has not run since @sample's call was read. */
struct wait_object *wait_objects_read(struct wait_objects *objects, const struct sample *sample);

/* After each round of polls. */
void wait_objects_tick(struct wait_objects *objects);
