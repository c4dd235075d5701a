/* An EventPipe session, in which a .NET process lists its methods.
 *
 * The runtime waits for whoever reads a session: at its exit, and with a lock held. So a relay
 * process reads it, into a file in memory. The relay also ends the session once profd is gone. */
#pragma once

#include "stacks/runtimes/dotnet/process.h"

enum dotnet_session_kind {
	/* All the code that there is when the session ends, or the process does. */
	DOTNET_RUNDOWN,
	/* Each method as it gets code. */
	DOTNET_LOADS,
};

typedef struct dotnet_session dotnet_session;

/* Blocks, for a bounded time. */
struct dotnet_session *dotnet_session_open(const struct dotnet_process *process,
					   enum dotnet_session_kind kind, GError **error);
/* Has the session end, and does not wait for that. */
void dotnet_session_free(struct dotnet_session *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dotnet_session, dotnet_session_free)

/* A new descriptor of the growing nettrace stream, or -1. */
int dotnet_session_trace(const struct dotnet_session *session);

/* Has the runtime send what it still holds. */
void dotnet_session_end(struct dotnet_session *session);

/* Whether the stream is complete, by @deadline on profd's clock. */
bool dotnet_session_wait(struct dotnet_session *session, uint64_t deadline);

/* After a wait that succeeded: whether the relay gave up because too much was left unread. */
bool dotnet_session_was_cut(const struct dotnet_session *session);
