/* Keeps the recording that feeds the history running, whatever becomes of its workers. */
#pragma once

#include "daemon/service/history/segment_folder.h"
#include "daemon/service/worker_process.h"

struct service;

struct continuous {
	/* NULL while there is none. */
	struct session *session;
	/* The first attempt has neither worked nor failed yet. */
	bool is_starting;
	/* Its worker runs by earlier settings. */
	bool is_outdated;
	/* Why the history is not growing, or NULL. */
	char *problem;
	guint retry, pause_ms;
	uint64_t relief_time, pruning_time;
	/* Of struct file_identity: the files that workers crashed on. */
	GArray *shunned;
	/* Of struct worker: queries that wait for the history to reach the present. */
	GPtrArray *queries;

	struct segment_folder_summary summary;
	uint64_t summary_expiry;
};

void continuous_init(struct continuous *continuous);
void continuous_clear(struct continuous *continuous);

/* Starts, changes or stops it as the configuration says. */
void continuous_configure(struct service *service);
/* Call it every second or so. */
void continuous_tick(struct service *service);

/* Tells the worker of a query once the history has all samples up to now. */
void continuous_flush_for(struct service *service, struct worker *query);
void continuous_forget_query(struct service *service, struct worker *query);

const struct segment_folder_summary *continuous_summary(struct service *service);

/* For its session: fills in a job, and hears what becomes of it. */
void continuous_prepare(struct service *service, Profd__Worker__Keeping *keeping,
			struct worker_descriptors *descriptors);
void continuous_began(struct service *service);
void continuous_hear(struct service *service, const struct report *report, GBytes *bytes);
void continuous_examine(struct service *service, const struct worker *ended);
void continuous_ended(struct service *service, const GError *failure);
