/* mprotect() and mremap() count only in ranges that a reader knows. So a recording tells it of
 * those that a process had before it was heard: from before an attach, or from its parent. */
#pragma once

#include "collectors/agent/link.h"

/* Call it once @link listens. @is_late unless the agent has announced itself. */
void earlier_mappings_read(struct link *link, bool is_late);

/* Call it ahead of each of the agent's own changes. Most processes make none, and need nothing. */
void earlier_mappings_deliver(struct link *link, struct thread *thread, uint64_t time);

/* Adds a note if the mapping_sample came too early for the ranges that were read. */
void earlier_mappings_check(struct link *link, const struct event *sample, uint64_t time);
