/* Each warning is a sentence or two of plain text. */
#include "analysis/viewer/page_data.h"

#include "analysis/report/quality.h"

G_GNUC_PRINTF(2, 3)
static void emit_warning(struct json_emitter *json, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	emit_text(json, NULL, text);
}

static void warn_of_cut(struct json_emitter *json, const char *subject,
			const struct profile *profile)
{
	if (profile->was_cut)
		emit_warning(json,
			     "%s is cut short, and was read up to its last whole packet. "
			     "If it was still being recorded or copied, make this page again.",
			     subject);
}

static void warn_of_guesses(struct json_emitter *json, const char *subject,
			    const struct profile *profile)
{
	g_autofree char *note = quality_guess_note(profile);
	if (note)
		emit_warning(json, "%s has uncertain inlining: %s", subject,
			     g_strdelimit(note, "\n", ' '));
}

static void warn_of_side(struct json_emitter *json, const char *subject,
			 const struct profile *profile)
{
	const struct metric *metric = profile->metric;
	warn_of_cut(json, subject, profile);
	warn_of_guesses(json, subject, profile);
	if (!profile->total.samples && profile->recorded.samples)
		emit_warning(json, "%s has no %s that pass the filters.", subject, metric->counted);
	else if (!profile->total.samples && metric->events && !profile->asking_count &&
		 !profile->recorded_events)
		emit_warning(json, "%s holds no %s. They are recorded with `-e %s`.", subject,
			     metric->counted, metric->events);
	else if (!profile->total.samples)
		emit_warning(json, "%s holds no %s.", subject, metric->counted);
	/* The header has room for the quality of one side only. */
	if (profile_lost_of_metric(profile)) {
		g_autofree char *quality = quality_line(profile);
		emit_warning(json, "%s has losses: %s", subject, quality);
	}
}

void page_warnings_of_profile(struct json_emitter *json, const struct profile *profile)
{
	emit_open(json, "warnings", '[');
	warn_of_cut(json, "The recording", profile);
	warn_of_guesses(json, "The recording", profile);
	emit_close(json, ']');
}

void page_warnings_of_comparison(struct json_emitter *json, const struct comparison *comparison,
				 const char *lengths)
{
	emit_open(json, "warnings", '[');
	warn_of_side(json, "The recording from before", comparison->sides[BEFORE].profile);
	warn_of_side(json, "The recording from after", comparison->sides[AFTER].profile);
	if (lengths)
		emit_warning(json, "%c%s", g_ascii_toupper(*lengths), lengths + 1);
	emit_close(json, ']');
}
