/* The broker: the process that stays privileged while its worker is not. It holds what decides
 * whose stacks are read, and parses nothing. */
#pragma once

#include <glib.h>

#include "collectors/collector.h"
#include "daemon/job.pb-c.h"
#include "stacks/target/broker.h"

/* Forks it, with all that is open by now. For an ordinary user's @job it opens only a CPU's
 * events, the recording's own BPF objects and that user's own memory, and plants the probes among
 * @events, which may be NULL; see stacks/target/broker.h. It ends with the worker. */
gboolean broker_start(const Profd__Worker__Job *job, const struct collector *collector,
		      const struct kernel_events *events, GError **error);

/* Each returns a descriptor, or -1 with errno set. The second opens whatever a broker may open. */
typedef int broker_request_handler(const void *data, const struct broker_request *request,
				   int root);
int broker_open(const struct broker_request *request, int root);

/* Waits for one request on @socket, and answers it with @run. False once the asker is gone. */
bool broker_answer(int socket, broker_request_handler *run, const void *data);

/* Whether @path is one of the kernel's own links to a mapped file, which no user can point
 * elsewhere: /proc/ID/exe or /proc/ID/map_files/RANGE. */
bool broker_is_procfs_link(const char *path);

/* Opens /proc/@id/@name with the rights of the caller. */
int broker_open_of_task(int id, const char *name, int flags);
