/* Copies of files in memfds are no part of a process's resident size, by which the service limits
 * a worker. So they have a limit of their own, for the whole process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Once, before any thread starts. Without it there is no limit. Where it @is_shared, the files of
 * one user other than root get no more than they leave for the others. */
void copy_budget_limit(uint64_t bytes, bool is_shared);

/* Whether @bytes more may be copied from a file of @owner's. They are never given back. Any thread
 * may call it. */
bool copy_budget_take(uid_t owner, uint64_t bytes);
