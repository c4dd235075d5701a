/* Asks each .NET process of a recording for its names and, if they are wanted, its events.
 * Threads of its own do the talking, so the drain never waits for a target. */
#pragma once

#include "collectors/capture.h"

typedef struct dotnet_visits dotnet_visits;

/* Before sampling begins: visits the processes that @scope names, and waits some seconds at most,
 * so that their first samples have names. @profiler is the library's path, or NULL for no events.
 * Fails only where the one process that was named can give none. */
struct dotnet_visits *dotnet_visits_open(const struct scope *scope, const char *profiler,
					 GError **error);

/* After the collector's start: follows @capture's processes from GLib's main loop. */
void dotnet_visits_start(struct dotnet_visits *visits, struct capture *capture);

/* After the start: the process @command is likely to become .NET, and is asked as soon as it has.
 */
void dotnet_visits_expect(struct dotnet_visits *visits, pid_t command);

/* After the last sample: gets the last names and ends the sessions, within some seconds. */
void dotnet_visits_finish(struct dotnet_visits *visits);

/* Before the capture goes. */
void dotnet_visits_free(struct dotnet_visits *visits);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dotnet_visits, dotnet_visits_free)
