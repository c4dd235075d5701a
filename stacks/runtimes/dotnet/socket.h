/* Commands to the diagnostics socket that every .NET process has. Each one blocks, for a bounded
 * time. Nothing is sent before the kernel has said that the process itself is listening. */
#pragma once

#include "stacks/runtimes/dotnet/process.h"

/* A refusal by the runtime; the code is its HRESULT. Other failures are COLLECTOR_ERRORs. */
#define DOTNET_REFUSAL g_quark_from_static_string("profd-dotnet-refusal")

/* Changes nothing. It comes first, since a stopped process would obey any other command later. */
gboolean dotnet_ping(const struct dotnet_process *process, GError **error);

/* What the runtime sends first on the connection of a session. Its events follow. */
struct event_pipe_answer {
	uint8_t header[20];
	uint64_t session;
} __attribute__((packed));

/* A connection, and in @socket_file an O_PATH descriptor of the socket; or -1. */
int dotnet_connect(const struct dotnet_process *process, int *socket_file, GError **error);
/* The command that opens a session: for a rundown at its end, or else for methods as they load. */
GByteArray *event_pipe_request(bool is_rundown);
/* Takes the answer to that command from @fd. */
gboolean dotnet_receive_session(int fd, GError **error);
/* Returns the connection on which the answer will come, or -1. Takes no lock. */
int dotnet_send_stop(int socket_file, uint64_t session);

/* @path is as the process sees it. */
gboolean dotnet_attach_profiler(const struct dotnet_process *process, const char *path,
				GError **error);
