/* A small process that does for profd what a stopped or signalled process cannot do for itself. */
#pragma once

#include <glib.h>
#include <sys/types.h>

/* In the helper: its end of the socket, and its only descriptor. */
#define HELPER_SOCKET 0

/* Forks, and returns as fork() does. The helper has all signals blocked, and is to exit once the
 * socket closes. It goes by @name alone, so that what is meant for profd does not find it. */
pid_t helper_process_fork(const char *name, int *socket, GError **error);

void helper_process_end(pid_t pid, int socket);
