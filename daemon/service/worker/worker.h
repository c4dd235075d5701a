/* A worker process: it does one job for the supervisor, and gives up its rights before it reads
 * anything that a user controls. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "collectors/collector.h"
#include "daemon/job.pb-c.h"
#include "daemon/service/worker_channel.h"
#include "stacks/symbols/namer.h"

/* Does the job at JOB_FD. FALSE only where there is none; the supervisor hears of all else. */
gboolean worker_run(GError **error);

/* For the jobs. A report waits for the supervisor, and is false once that is gone. */
bool worker_report(enum report_kind kind, uint64_t number, const void *data, size_t size);
/* The next order, or -1 if none comes in @timeout_ms. The supervisor's end is an ORDER_STOP. */
int worker_take_order(int timeout_ms);
/* Whether the job came with @descriptor. */
bool worker_has(enum worker_descriptor descriptor);
/* Becomes the job's user, with no capability, no way to gain one, and undumpable. */
gboolean worker_give_up_rights(const Profd__Worker__Job *job, GError **error);
/* Opens the collector, leaves its controls with a broker, and gives up the rights. May give @naming
 * a kernel printer, which is the caller's to free. */
struct collector *worker_open_collector(const Profd__Worker__Job *job,
					const struct sampling_options *sampling,
					struct naming_options *naming, GError **error);

/* For a job that has its client's connection. Each exits once that client is gone. The second
 * takes @reply. */
void worker_send(const void *data, size_t size);
void worker_send_reply(GBytes *reply);

gboolean crash_job_run(const Profd__Worker__Job *job, GError **error);
gboolean dump_job_run(const Profd__Worker__Job *job, GError **error);
G_NORETURN void reader_job_run(const Profd__Worker__Job *job);
gboolean recording_job_run(const Profd__Worker__Job *job, GError **error);
gboolean query_job_run(const Profd__Worker__Job *job, GError **error);
gboolean http_job_run(const Profd__Worker__Job *job, GError **error);
