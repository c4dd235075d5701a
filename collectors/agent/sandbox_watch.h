/* Looks from outside for seccomp filters that an agent has not seen being installed. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* How many filters the thread has. */
unsigned sandbox_filter_count(pid_t tid);

/* Forbids all system calls to the agent with the memfd @fd, if it knows of fewer filters than its
 * process has. Without @in_all_threads, only the main thread is asked. */
void sandbox_watch(int fd, pid_t pid, bool in_all_threads);
