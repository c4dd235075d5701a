/* Gets profd's profiler library into a running .NET process. The library leaves by itself. */
#pragma once

#include "stacks/runtimes/dotnet/process.h"

/* @library is its path for profd, with the agent beside it. Succeeds where it is active already.
 * Blocks. */
gboolean dotnet_profiler_attach(const struct dotnet_process *process, const char *library,
				GError **error);
