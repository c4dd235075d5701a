/* Formats counts, times, sizes and shares, the same in every locale. */
#include "base/text/figures.h"

#include <glib.h>
#include <inttypes.h>

struct figure figure_count(uint64_t count)
{
	char digits[24];
	int length = g_snprintf(digits, sizeof(digits), "%" PRIu64, count);
	struct figure figure = { 0 };
	char *next = figure.text;
	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*next++ = ',';
		*next++ = digits[i];
	}
	return figure;
}

/* Three digits or more, in the largest of @units that leaves a whole part. */
static struct figure scale(double value, double step, const char *const *units)
{
	const char *const *unit = units;
	for (; unit[1] && value >= step - 0.5; unit++)
		value /= step;
	int decimals = unit == units || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
	struct figure figure;
	g_snprintf(figure.text, sizeof(figure.text), "%.*f %s", decimals, value, *unit);
	return figure;
}

struct figure figure_time(uint64_t nanoseconds)
{
	if (!nanoseconds)
		return (struct figure){ "0" };
	return scale(nanoseconds, 1000, (const char *[]){ "ns", "us", "ms", "s", NULL });
}

struct figure figure_size(uint64_t bytes)
{
	return scale(bytes, 1024, (const char *[]){ "B", "KiB", "MiB", "GiB", NULL });
}

struct figure figure_share(double part, double whole)
{
	double percent = whole > 0 ? 100 * (part / whole) : 0;
	if (percent > 0 && percent < 0.005)
		return (struct figure){ "<0.01%" };
	struct figure figure;
	g_snprintf(figure.text, sizeof(figure.text), "%.2f%%",
		   part < whole ? MIN(percent, 99.99) : percent);
	return figure;
}
