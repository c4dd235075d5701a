/* What the supervisor's parts share. All of it belongs to the main thread, its only one. */
#pragma once

#include "daemon/service/supervisor/continuous.h"
#include "daemon/service/supervisor/http_listener.h"
#include "daemon/service/supervisor/service.h"
#include "daemon/service/supervisor/session.h"
#include "daemon/service/supervisor/state_folder.h"

struct service {
	const struct service_options *options;
	struct config *config;
	/* The configured group's number. */
	gid_t group;
	/* Whom the workers become that act for no ordinary user. */
	struct peer *account;
	struct state_folder state;
	uint64_t start_time;
	/* Whether systemd and the log have been told that it is. */
	bool is_ready;
	bool is_stopping;

	struct connections connections;
	struct workers workers;
	/* Of struct session. */
	GPtrArray *sessions;
	uint64_t last_id;
	Profd__V1__Tally tally;

	struct continuous continuous;
	struct http_listener http;
	/* Why the last reload was refused, or NULL. */
	char *reload_problem;
};

/* The request handler of the service's connections. */
void service_answer(void *service, struct connection *connection,
		    const Profd__V1__Request *request);

/* Replies with the recordings that the client may follow, and if @with_status the rest. */
void service_report(struct service *service, struct connection *connection, bool with_status);
/* The reply to a ListEvents. */
void service_list_events(struct connection *connection);

bool may_follow(const struct peer *peer, const struct session *session);
