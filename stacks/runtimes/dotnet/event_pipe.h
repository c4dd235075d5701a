/* An EventPipe session, in which a .NET process lists its methods.
 *
 * The runtime waits for whoever reads a session: at its exit, and with a lock held. So a relay
 * process reads it, into a file in memory. The relay also ends the session once profd is gone. */
#pragma once

#include "stacks/runtimes/dotnet/process.h"

typedef struct event_pipe {
	int trace, lifeline;
	/* After a wait that succeeded: the relay gave up because too much was left unread. */
	bool was_cut;
} event_pipe;

/* A rundown lists all the code that there is when the session ends, or the process does. The other
 * kind lists each method as it gets code. Blocks, for a bounded time. */
struct event_pipe *event_pipe_open(const struct dotnet_process *process, bool is_rundown,
				   GError **error);
/* Has the session end, and does not wait for that. */
void event_pipe_free(struct event_pipe *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(event_pipe, event_pipe_free)

/* A new descriptor of the growing nettrace stream, or -1. */
int event_pipe_trace(const struct event_pipe *session);

/* Has the runtime send what it still holds. */
void event_pipe_end(struct event_pipe *session);

/* Whether the stream is complete, by @deadline on profd's clock. */
bool event_pipe_wait(struct event_pipe *session, uint64_t deadline);
