/* Parses a sum of numbers with units. */
#include "base/text/duration.h"

#include <math.h>
#include <string.h>

#include "base/text/values.h"

#define SECOND 1e9
#define DAY (86400 * SECOND)
#define MAX_DAYS 36500

static const struct {
	const char *names[6];
	double nanoseconds;
} units[] = {
	{ { "ns" }, 1 },
	{ { "us" }, 1e3 },
	{ { "ms", "msec" }, 1e6 },
	{ { "s", "sec", "secs", "second", "seconds" }, SECOND },
	{ { "m", "min", "mins", "minute", "minutes" }, 60 * SECOND },
	{ { "h", "hr", "hour", "hours" }, 3600 * SECOND },
	{ { "d", "day", "days" }, DAY },
};

/* Takes the leading run of @characters from @text, and the spaces after it. */
static char *take(const char **text, const char *characters)
{
	size_t length = strspn(*text, characters);
	char *run = g_strndup(*text, length);
	for (*text += length; g_ascii_isspace(**text);)
		++*text;
	return run;
}

static double find_unit(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
		if (g_strv_contains(units[i].names, name))
			return units[i].nanoseconds;
	return NAN;
}

/* NAN if @text, which is in lower case and stripped, is no duration. */
static double sum_terms(const char *text)
{
	double sum = 0;
	gboolean is_first = TRUE;
	do {
		g_autofree char *number = take(&text, G_CSET_DIGITS ".");
		g_autofree char *unit = take(&text, G_CSET_a_2_z);
		char *end;
		double value = g_ascii_strtod(number, &end);
		if (end == number || *end)
			return NAN;
		sum += value * (is_first && !*unit && !*text ? SECOND : find_unit(unit));
		is_first = FALSE;
	} while (*text);
	return sum;
}

gboolean duration_parse(const char *text, uint64_t *nanoseconds, GError **error)
{
	g_autofree char *lower = g_ascii_strdown(text, -1);
	double sum = sum_terms(g_strstrip(lower));
	if (isnan(sum))
		return usage_fail(error,
				  "\"%s\" is not a length of time.\n"
				  "Give seconds, or a number with a unit: 30, 1.5s, 500ms, 2m, 1h.",
				  text);
	if (sum > MAX_DAYS * DAY)
		return usage_fail(error, "\"%s\" is too long a time.\nGive at most %dd.", text,
				  MAX_DAYS);
	*nanoseconds = llround(sum);
	return TRUE;
}
