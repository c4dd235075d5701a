/* Copies of files in memfds are no part of a process's resident size, by which the service limits
 * a worker. So they have a limit of their own, for the whole process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Once, before any thread starts. Without it there is no limit. */
void copy_budget_limit(uint64_t bytes);

/* Whether @bytes more may be copied. They are never given back. Any thread may call it. */
bool copy_budget_take(uint64_t bytes);
