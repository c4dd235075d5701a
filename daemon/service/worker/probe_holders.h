/* The broker starts a holder for each process that a user probes. */
#pragma once

#include <poll.h>

#include "collectors/collector.h"
#include "daemon/job.pb-c.h"

#define MOST_PROBED_PROCESSES 32

struct probe_holders {
	unsigned count;
	/* Each one's socket, which closes with it, and its pid. */
	struct pollfd lives[MOST_PROBED_PROCESSES];
	pid_t pids[MOST_PROBED_PROCESSES];
};

/* For BROKER_PROBE_PROCESS. The holder closes @socket, the broker's own. Returns 0 or an error
 * number. */
int probe_holders_add(struct probe_holders *holders, const Profd__Worker__Job *job,
		      const struct collector *collector, pid_t pid, int socket);
