/* One recording in the supervisor: its settings, its worker and its subscribers. A change starts a
 * second worker, which takes over once it samples; so a change that fails changes nothing. */
#pragma once

#include "daemon/service/supervisor/connection.h"
#include "daemon/service/supervisor/targets.h"
#include "daemon/service/worker_process.h"

struct service;

struct session {
	struct service *service;
	uint64_t id;
	struct peer *owner;
	bool is_continuous, is_stopping;
	uint64_t start_unix_time;
	Profd__V1__Tally tally;

	/* The settings in force and their worker, which is NULL while the session is idle. */
	Profd__V1__Start *settings;
	struct worker *worker;
	char collector[16];

	/* The same for a start or a change that is under way, and who waits for its reply. */
	Profd__V1__Start *next_settings;
	struct worker *next_worker;
	char next_collector[16];
	bool next_is_ready;
	struct connection *asker;

	/* The connection that started it, once that has its reply. */
	struct connection *starter;
	/* Of struct subscriber. */
	GPtrArray *subscribers;
	struct targets *targets;
	/* The agents' socket, or 0. */
	int announcements;
	guint deadline;
};

bool session_is_owned_by(const struct session *session, const struct peer *peer);

/* The rate that @settings will run at. */
uint32_t session_frequency(const Profd__V1__Start *settings);

/* On success @asker gets its reply later. It is NULL for the continuous recording. */
struct session *session_start(struct service *service, const Profd__V1__Start *settings,
			      struct connection *asker, GError **error);
gboolean session_change(struct session *session, const Profd__V1__Start *settings,
			struct connection *asker, GError **error);
void session_subscribe(struct session *session, struct connection *connection);
/* It may be freed before this returns. */
void session_stop(struct session *session);

/* Ends a worker that has stopped answering. */
void session_check_health(struct session *session);

/* Its texts are the session's. */
Profd__V1__Recording session_describe(struct session *session);
/* Sends a reply that describes it. */
void session_reply(struct session *session, struct connection *connection);
