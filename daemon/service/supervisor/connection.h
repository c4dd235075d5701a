/* One client of the control socket, served from GLib's main loop without ever waiting for it. */
#pragma once

#include "daemon/control/wire.h"
#include "daemon/service/access.h"

struct connection;

/* Either may be NULL. Neither is called from inside a function below, but for connection_free(). */
struct connection_watcher {
	/* All that was queued has been sent. */
	void (*drained)(void *data);
	/* The connection is about to be freed. */
	void (*closed)(void *data, struct connection *connection);
	void *data;
};

/* Must answer, then or later. @request lives for the call. */
typedef void request_handler(void *data, struct connection *connection,
			     const Profd__V1__Request *request);

/* All connections, oldest first. */
struct connections {
	GQueue all;
	request_handler *handler;
	void *data;
	uint64_t refusals;
};

struct connection {
	struct connections *set;
	struct peer *peer;
	int socket;
	/* What came with the request, or -1. Whoever takes it sets this to -1. */
	int descriptor;
	struct connection_watcher watcher;
	/* The bytes that wait to be sent. */
	size_t backlog;

	/* NULL once the request is in. */
	GByteArray *received;
	GQueue queue;
	size_t sent_of_first;
	bool is_finishing;
	uint64_t deadline;
	guint watch;
	GIOCondition watched;
};

/* Takes @socket and a reference to @peer. Makes room by closing that user's oldest idle one. */
struct connection *connection_new(struct connections *set, int socket, struct peer *peer);
void connection_free(struct connection *connection);

/* Takes a reference. */
void connection_send(struct connection *connection, GBytes *bytes);
void connection_reply(struct connection *connection, const Profd__V1__Reply *reply);
/* Closes once all is sent. The watcher hears no more. */
void connection_finish(struct connection *connection);
/* Replies and finishes. */
void connection_refuse(struct connection *connection, const GError *error);

/* Closes those that have been too slow to ask, or to take their last bytes. */
void connections_expire(struct connections *set);
/* How many of @uid's connections have made their request. */
unsigned connections_count_busy(const struct connections *set, uid_t uid);
