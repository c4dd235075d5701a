/* Asks each .NET process of a recording for its names and, if they are wanted, its events.
 * Threads of its own do the talking, so the drain never waits for a target. */
#pragma once

#include "stacks/runtimes/jit/store.h"

typedef struct dotnet_sessions dotnet_sessions;

/* Before sampling begins: asks the processes that @scope names, and waits some seconds at most,
 * so that their first samples have names. @profiler is the library's path, or NULL for no events.
 * Fails only where the one process that was named can give none. */
struct dotnet_sessions *dotnet_sessions_open(const struct scope *scope, const char *profiler,
					     GError **error);

/* After the collector's start: follows @store's processes from GLib's main loop. */
void dotnet_sessions_start(struct dotnet_sessions *sessions, struct jit_store *store);

/* After the start: the process @command is likely to become .NET, and is asked as soon as it has.
 */
void dotnet_sessions_expect(struct dotnet_sessions *sessions, pid_t command);

/* After the last sample: gets the last names and ends the sessions, within some seconds. */
void dotnet_sessions_finish(struct dotnet_sessions *sessions);

/* Before the store goes. */
void dotnet_sessions_free(struct dotnet_sessions *sessions);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dotnet_sessions, dotnet_sessions_free)
