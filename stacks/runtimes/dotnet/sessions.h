/* Asks each .NET process of a recording for its names and, if they are wanted, its events.
 * Threads of its own do the talking, so the drain never waits for a target. */
#pragma once

#include "stacks/runtimes/runtime.h"

/* Its open() asks the processes that the scope names, so that their first samples have names. It
 * fails only where the one process that was named can give no events. */
extern const struct runtime_client dotnet_client;
