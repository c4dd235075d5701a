/* Says only what the file itself says. */
#include "analysis/report/foreign_text.h"

#include "analysis/report/report.h"
#include "base/text/clock_time.h"
#include "base/text/wrap.h"

void foreign_print_origin(const struct profile *profile, FILE *to)
{
	if (g_str_equal(profile->foreign->format, "folded")) {
		field_print(to, "Format", "folded stacks, whose counts are taken as samples");
		return;
	}
	uint64_t time = profile->settings.start_unix_time;
	field_print(to, "Format", "%s%s", profile->foreign->format,
		    time ? figure_clock_time(time, ", of %F %T %Z").text : "");
}

void foreign_print_total(const struct profile *profile, FILE *to)
{
	const struct foreign_measure *measure = profile->foreign;
	g_autoptr(GString) text = g_string_new(figure_weight(profile, profile->total.weight).text);
	if (measure->unit == UNIT_COUNT && !g_str_equal(measure->unit_name, "count"))
		g_string_append_printf(text, " %s", measure->unit_name);
	if (profile->duration)
		g_string_append_printf(text, " in %s", figure_time(profile->duration).text);
	if (*measure->other_types)
		g_string_append_printf(text, " (--sample-type also takes %s)",
				       measure->other_types);
	field_print(to, "Metric", "%s: %s", measure->type, text->str);
}

char *foreign_quality_line(const struct profile *profile)
{
	uint64_t samples = profile->total.samples, truncated = profile_truncated_samples(profile);
	struct name_coverage frames = profile_name_coverage(profile);
	GString *line = g_string_new(NULL);
	g_string_printf(line, "%s %s", figure_count(samples).text, profile->metric->counted);
	if (truncated)
		g_string_append_printf(line, ", %s truncated",
				       figure_share(truncated, samples).text);
	if (frames.named + frames.unnamed > 0)
		g_string_append_printf(
			line, ", %s named",
			figure_share(frames.named, frames.named + frames.unnamed).text);
	return g_string_free(line, FALSE);
}

bool profile_names_modules(const struct profile *profile)
{
	for (uint32_t id = 1; profile->foreign && id <= blob_table_count(&profile->mappings); id++)
		if (profile_mapping(profile, id)->path)
			return true;
	return !profile->foreign;
}

bool profile_names_threads(const struct profile *profile)
{
	for (uint32_t id = 1; profile->foreign && id <= blob_table_count(&profile->threads); id++) {
		const struct profile_thread *thread = profile_thread(profile, id);
		if (thread->pid || thread->tid || thread->process_name || thread->name)
			return true;
	}
	return !profile->foreign;
}
