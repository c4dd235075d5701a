/* The supervisor's side of HTTP: it binds the port and reads the secrets, and a worker serves. */
#pragma once

#include "daemon/service/worker_process.h"

struct service;

/* What one worker serves by. */
struct http_setup;

struct http_listener {
	/* Those in force, and those whose worker is starting; each may be NULL. */
	struct http_setup *present, *next;
	/* Where it is served, and why it is not as configured; each may be NULL. */
	char *url, *problem;
};

/* A failure changes nothing. Nor does a worker that cannot start, but for setting the problem. */
gboolean http_listener_configure(struct service *service, const struct config *config,
				 GError **error);
/* Call it every second or so: it replaces a worker that has crashed. */
void http_listener_tick(struct service *service);
void http_listener_stop(struct http_listener *listener);
