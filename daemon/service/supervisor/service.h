/* The supervisor: it decides who may do what, and starts workers. It opens no target's file. */
#pragma once

#include "daemon/service/config.h"

#define DEFAULT_STATE_FOLDER "/var/lib/profd"

struct service_options {
	const char *socket, *state_folder;
	/* NULL for the installed file. */
	const char *config_path;
	/* Stands in for the file's `users`, unless it is NULL. */
	const char *users;
};

/* The file's settings, with the options' on top. */
struct config *service_read_config(const struct service_options *options, GError **error);

/* Serves until SIGTERM or SIGINT, and reloads at SIGHUP. Logs through GLib. */
gboolean service_run(const struct service_options *options, GError **error);
