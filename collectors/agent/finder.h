/* Finds a running process's agent through procfs. */
#pragma once

#include <glib.h>
#include <sys/types.h>

enum agent_search {
	AGENT_FOUND,
	AGENT_ABSENT,
	/* Its memory is mapped, but no descriptor leads there. */
	AGENT_CLOSED,
	AGENT_FORBIDDEN,
	/* Its library is loaded, but has not started under the program's seccomp filter. */
	AGENT_SANDBOXED,
};

/* Opens the memfd of the agent in @pid into @fd. Never blocks, whatever the target has open. */
enum agent_search finder_open(pid_t pid, int *fd);

/* A new description of the file behind @fd, with locks of its own; or -1. */
int finder_reopen(int fd);
