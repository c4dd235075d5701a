/* The broker's side of a user's probes: it checks their files, and starts a holder for each
 * process. Both calls return 0 or an error number. */
#pragma once

#include <poll.h>

#include "collectors/collector.h"
#include "daemon/job.pb-c.h"

#define MOST_PROBED_PROCESSES 32

struct probe_holders {
	unsigned count;
	/* Each one's socket, which closes with it; and the process that it probes. */
	struct pollfd lives[MOST_PROBED_PROCESSES];
	pid_t targets[MOST_PROBED_PROCESSES];
};

/* The site of that @number, counted through all @events, which may be NULL; or NULL. */
struct probe_site *probe_site_by_number(const struct kernel_events *events, int number);

/* For BROKER_PROBE_FILE. It keeps a copy of @file. */
int probe_site_take_file(struct probe_site *site, int file);

/* For BROKER_PROBE_PROCESS. The holder closes @socket, the broker's own. */
int probe_holders_add(struct probe_holders *holders, const Profd__Worker__Job *job,
		      const struct collector *collector, pid_t pid, int socket);
