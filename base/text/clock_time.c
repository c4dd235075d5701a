/* Leaves calendars and zones to GLib, which knows nothing finer than a microsecond. */
#include "base/text/clock_time.h"

#include <glib.h>
#include <math.h>

#include "base/clock.h"

enum { YEAR = 1, MONTH, DAY, HOUR, MINUTE, SECONDS, FRACTION, ZONE, ZONE_HOURS, ZONE_MINUTES };

static int32_t number_at(const GMatchInfo *match, int group)
{
	g_autofree char *digits = g_match_info_fetch(match, group);
	return digits ? (int32_t)g_ascii_strtoll(digits, NULL, 10) : 0;
}

bool clock_time_parse(const char *text, struct clock_time *time)
{
	g_autoptr(GRegex) form = g_regex_new("^\\s*(?=\\d)(?:(\\d{4})-(\\d\\d)-(\\d\\d))?[ t]*"
					     "(?:(\\d\\d?):([0-5]\\d)(?::([0-5]\\d|60)(\\.\\d*)?)? "
					     "*(z|[+-]([01]\\d):?([0-5]\\d)?)?)?"
					     "\\s*$",
					     G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	if (!g_regex_match(form, text, 0, &match))
		return false;
	g_autofree char *year = g_match_info_fetch(match, YEAR);
	g_autofree char *fraction = g_match_info_fetch(match, FRACTION);
	g_autofree char *zone = g_match_info_fetch(match, ZONE);
	int32_t offset = 3600 * number_at(match, ZONE_HOURS) + 60 * number_at(match, ZONE_MINUTES);
	*time = (struct clock_time){
		.has_date = year && *year,
		.has_zone = zone && *zone,
		.year = number_at(match, YEAR),
		.month = number_at(match, MONTH),
		.day = number_at(match, DAY),
		.hour = number_at(match, HOUR),
		.minute = number_at(match, MINUTE),
		.zone_seconds = zone && *zone == '-' ? -offset : offset,
		.nanoseconds = number_at(match, SECONDS) * SECOND +
			       (uint64_t)llround(g_ascii_strtod(fraction ?: "", NULL) * SECOND),
	};
	return time->hour < 24 &&
	       (!time->has_date ||
		(time->year >= 1970 && g_date_valid_dmy(time->day, time->month, time->year)));
}

static uint64_t on_date(const struct clock_time *time, GTimeZone *zone, int year, int month,
			int day)
{
	g_autoptr(GDateTime) date =
		g_date_time_new(zone, year, month, day, time->hour, time->minute, 0);
	int64_t seconds = date ? g_date_time_to_unix(date) : INT64_MAX;
	return CLAMP(seconds, 0, (int64_t)(INT64_MAX / SECOND)) * SECOND + time->nanoseconds;
}

uint64_t clock_time_resolve(const struct clock_time *time, uint64_t earliest)
{
	g_autoptr(GTimeZone) zone = time->has_zone ? g_time_zone_new_offset(time->zone_seconds)
						   : g_time_zone_new_local();
	if (time->has_date)
		return on_date(time, zone, time->year, time->month, time->day);
	g_autoptr(GDateTime) utc = g_date_time_new_from_unix_utc((gint64)(earliest / SECOND));
	g_autoptr(GDateTime) first = g_date_time_to_timezone(utc, zone);
	uint64_t found = 0;
	for (int days = 0; days < 2 && (!days || found < earliest); days++) {
		g_autoptr(GDateTime) date = g_date_time_add_days(first, days);
		found = on_date(time, zone, g_date_time_get_year(date), g_date_time_get_month(date),
				g_date_time_get_day_of_month(date));
	}
	return found;
}

struct figure figure_clock_time(uint64_t time, const char *format)
{
	g_autoptr(GDateTime) date = g_date_time_new_from_unix_local((gint64)(time / SECOND));
	g_autofree char *text = g_date_time_format(date, format);
	struct figure figure;
	g_strlcpy(figure.text, text ?: "", sizeof(figure.text));
	return figure;
}
