/* A client's end of the control socket. Any thread may have its own. */
#pragma once

#include "daemon/control/wire.h"
#include "proto/stream_writer.h"

/* @typed, else what the environment names, else the default. */
const char *client_socket_path(const char *typed);

/* -1 on a failure, which is G_FILE_ERROR_NOENT where no service is there at all. */
int client_connect(const char *path, GError **error);

/* Sends @request, with @descriptor unless that is -1, and waits for the reply: for a minute, and
 * @extra_seconds more. A refusal becomes an error of the domain REFUSAL. */
Profd__V1__Reply *client_ask(int socket, const Profd__V1__Request *request, int descriptor,
			     unsigned extra_seconds, GError **error);

/* Its two halves. */
void client_send(int socket, const Profd__V1__Request *request, int descriptor);
Profd__V1__Reply *client_await_reply(int socket, unsigned extra_seconds, GError **error);

/* The same on a connection of its own, for a request that no stream follows. */
Profd__V1__Reply *client_ask_once(const char *path, const Profd__V1__Request *request,
				  GError **error);

/* Sends @request on a connection of its own, and waits for nothing. */
void client_tell(const char *path, const Profd__V1__Request *request);

/* A reply whose status has a tally and a history. */
Profd__V1__Reply *client_get_status(const char *path, GError **error);
/* Whether the service runs, admits this user, and knows the kernel's events. */
gboolean client_check_kernel_events(const char *path, GError **error);

/* The service has another working folder. @paths may be NULL. */
GStrv client_absolute_paths(const char *const *paths);

/* Reads once from @socket into @unread, and hands on each packet that is whole. False at the end
 * of the stream, and where it is no stream. */
bool client_read_packets(int socket, GByteArray *unread, packet_handler *handler, void *data);
