/* Names precompiled methods for crash reports, which cannot ask the runtime for a rundown. */
#pragma once

#include "agent/coreclr/profiler.h"

void precompiled_install(any_method **table);

/* Names those that have begun to run since the last call. From any callback. */
void precompiled_catch_up(void);
