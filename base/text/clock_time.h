/* Times of day, as people type and read them. Times are nanoseconds since 1970. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/text/figures.h"

struct clock_time {
	bool has_date;
	/* In the local zone, unless "Z" or an offset followed. */
	bool has_zone;
	int32_t year, month, day, hour, minute, zone_seconds;
	uint64_t nanoseconds;
};

/* Takes "14:05", "14:05:30.25", "2026-03-01" and "2026-03-01 14:05Z". */
bool clock_time_parse(const char *text, struct clock_time *time);

/* Without a date: the first time at or after @earliest at which the clock shows @time. */
uint64_t clock_time_resolve(const struct clock_time *time, uint64_t earliest);

/* In the local zone, by a @format of g_date_time_format(). */
struct figure figure_clock_time(uint64_t time, const char *format);
