/* Chooses between the two ways in which the kernel plants a probe. One in every process that maps
 * the file has each child from its first instruction. One in a single process spares all others,
 * but cannot be inherited. The first way gives place to the second once a stranger hits it. */
#pragma once

#include "collectors/events/kernel_event.h"

/* Sets a flag for each site of @probe: the first way is taken where no stranger runs that file now.
 * Returns whether all are set. */
bool probe_reach_choose(const struct kernel_event *probe, const struct scope *scope,
			bool *is_everywhere);
