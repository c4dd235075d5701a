/* Go's handler ends the process with a system call of its own, which no wrapper sees. So a crash
 * under it must be told beforehand. All of this is safe in a signal handler. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* Whether @action is the one that Go's runtime installs in a program with C code. */
bool go_handler_is(const struct sigaction *action);

/* How far from the thread pointer Go keeps the running goroutine; 0 for any other handler. */
intptr_t go_handler_g_offset(const struct sigaction *action);

/* Whether that handler ends the process for a signal that this thread's instruction has caused. */
bool go_handler_dies_of(const struct sigaction *action, int number);
