/* A weight as people read it, in the unit of its profile's metric. */
#pragma once

#include "analysis/profile/profile.h"
#include "base/text/figures.h"

static inline struct figure figure_weight(const struct profile *profile, uint64_t weight)
{
	enum metric_unit unit = profile->metric->unit;
	return (unit == UNIT_TIME    ? figure_time
		: unit == UNIT_BYTES ? figure_size
				     : figure_count)(weight);
}
