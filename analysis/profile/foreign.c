/* Gives a profile a metric of its own, which no table has. */
#include "analysis/profile/foreign.h"

#include "analysis/profile/activity.h"

void profile_set_foreign(struct profile *profile, const struct foreign_measure *measure)
{
	struct foreign_measure *own = profile->foreign = g_memdup2(measure, sizeof(*measure));
	bool is_count = own->unit == UNIT_COUNT;
	own->metric = (struct metric){
		.name = own->type,
		.unit = own->unit,
		.title = g_str_equal(own->type, "cpu") ? "CPU time" : own->type,
		.counted = *own->counted ? own->counted
			   : is_count	 ? own->type
					 : "entries",
		.pprof_count = *own->counted ? own->counted : NULL,
		.pprof_weight = own->type,
	};
	profile->metric = &own->metric;
	g_clear_pointer(&profile->activity, activity_free);
	profile->settings.mode = UINT32_MAX;
	profile->settings.period = own->unit == UNIT_TIME ? MAX(own->period, 1) : 1;
}

const char *profile_sample_type(const struct profile *profile)
{
	bool is_wall = profile->settings.mode == PROFD__V1__MODE__MODE_WALL;
	return profile->metric->pprof_weight ?: is_wall ? "wall" : "cpu";
}

const char *profile_unit_name(const struct profile *profile)
{
	static const char *const names[] = {
		[UNIT_TIME] = "nanoseconds", [UNIT_BYTES] = "bytes", [UNIT_COUNT] = "count"
	};
	return profile->foreign && profile->foreign->unit == UNIT_COUNT
		       ? profile->foreign->unit_name
		       : names[profile->metric->unit];
}
