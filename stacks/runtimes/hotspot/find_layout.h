/* Finds what the step and naming need to know of a running JVM. */
#pragma once

#include "stacks/runtimes/engine/reader.h"

enum layout_search hotspot_find_layout(const struct engine_target *target,
				       struct engine_instance *instance, const char **problem);
