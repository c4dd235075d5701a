/* Tells why what was read has nothing to show, and the cure. */
#include "daemon/cli/input_review.h"

#include <string.h>

#include "analysis/profile/exceptions.h"
#include "analysis/profile/foreign.h"
#include "analysis/profile/hidden_frames.h"
#include "analysis/report/kernel_events.h"
#include "analysis/report/report.h"
#include "base/text/clock_time.h"
#include "base/text/messages.h"
#include "base/text/values.h"

static const char *cure_for_no_match(const struct input *input)
{
	const struct filter *filter = input->filter;
	bool wants_running = filter->states & 1u << PROFD__V1__THREAD_STATE__THREAD_STATE_RUNNING;
	if (input->profile->foreign)
		return "Another tool's profile has only the pids, threads and labels that the tool "
		       "wrote.";
	if (filter->states && !wants_running &&
	    input->profile->settings.mode == PROFD__V1__MODE__MODE_CPU)
		return "A cpu recording holds only running threads; record with --mode wall.";
	if (filter->threads->len == 1 && strchr(filter->threads->pdata[0], ','))
		return "A thread's name may hold a comma, so repeat --thread for each name.";
	return "Run `profd report` without filters to see its length, programs, pids and threads.";
}

char *input_name_files(char **paths)
{
	if (paths[1])
		return g_strdup_printf("the sum of %u files", g_strv_length(paths));
	return g_strdup(g_str_equal(paths[0], "-") ? "standard input" : paths[0]);
}

static void explain_no_events(const struct profile *profile, const char *name)
{
	const struct metric *metric = profile->metric;
	/* The recording's own note, such as that the program could not load the preload library. */
	for (uint32_t id = 1; id <= profile->notes.count; id++) {
		if (g_str_has_prefix(profile_note(profile, id), "no events")) {
			message_print("%s holds no %s. Its note says: %s", name, metric->counted,
				      profile_note(profile, id));
			return;
		}
	}
	message_print(
		"%s holds no %s.\n%s", name, metric->counted,
		profile->notes.count || profile_lost_of_metric(profile)
			? "It asked for them. Its notes or losses in `profd report` may say why."
		: metric == &metrics[METRIC_EXCEPTIONS] ? exceptions_why_none(profile)
							: metric->why_none);
}

static void warn_of_emptiness(const struct profile *profile, const char *name)
{
	const struct metric *metric = profile->metric;
	if (profile->foreign)
		message_print("%s holds no %s.\n%s", name, metric->name,
			      *profile->foreign->other_types
				      ? "Choose another measure with --sample-type."
				      : "Make the profile again, under load.");
	else if (metric == &metrics[METRIC_LIVE_BYTES] &&
		 profile_part(profile, METRIC_ALLOC_BYTES)->recorded.samples)
		message_print("%s holds no %s: all were freed, or their runtime reports no frees.\n"
			      "See the allocations with --metric alloc-bytes.",
			      name, metric->counted);
	else if (metric == &metrics[METRIC_BLAME])
		message_print("%s holds no %s.\n%s", name, metric->counted,
			      profile->asking_count
				      ? metric->why_none
				      : "Blame needs `--mode wall` and the bpf collector: record "
					"with sudo, or through the service.");
	else if (profile->hits && !profile_lost_of_metric(profile))
		message_print("%s holds no hits of %s.\n%s", name, metric->name, metric->why_none);
	else if (metric->events && profile->asking_count)
		explain_no_events(profile, name);
	else if (metric->events)
		message_print("%s holds no %s.\nThey are recorded with `-e %s`.", name,
			      metric->counted, metric->events);
	else if (!profile->recorded_events && !profile->recorded_hits && !profile->was_cut &&
		 profile->settings.mode != PROFD__V1__MODE__MODE_NONE)
		message_print(
			"%s holds no samples: its target hardly ran.\n" REPORT_CURE_FOR_NO_SAMPLES,
			name);
}

/* To be freed. The day and the zone that a time of day was taken for are easily another than meant.
 */
static char *explain_clock_times(const struct profile *profile)
{
	uint64_t time = profile->from_unix_time ?: profile->to_unix_time;
	if (!time || profile->duration)
		return NULL;
	return g_strdup_printf(
		"It starts at %s, and %s is %s.",
		figure_clock_time(profile->settings.start_unix_time, "%F %T %Z").text,
		profile->from_unix_time ? "--from" : "--to", figure_clock_time(time, "%F %T").text);
}

void input_warn_of_idle_globs(const struct input *input)
{
	const struct hidden_names *hidden = input->filter->frames.hidden;
	for (guint i = 0; hidden && i < hidden->globs->len; i++)
		if (!g_array_index(hidden->has_matched, bool, i))
			message_print("--hide '%s' matches no function or module.\n"
				      "A glob must match a whole name, as '*parse*' does.",
				      (const char *)hidden->globs->pdata[i]);
}

static gboolean check_metric(const struct profile *profile, const char *name, GError **error)
{
	if (!profile->hits || profile->asking_count)
		return TRUE;
	g_autoptr(GString) table = g_string_new(NULL);
	for (const struct metric *metric = metrics; metric->name; metric++)
		g_string_append_printf(table, "%s%s",
				       metric == metrics ? ""
				       : metric[1].name	 ? ", "
							 : " or ",
				       metric->name);
	g_autofree char *own = kernel_events_list_metrics(profile);
	return usage_fail(error,
			  "--metric cannot be \"%s\": %s has no such event.\nChoose %s%s%s.%s",
			  profile->metric->name, name, own, *own ? ", " : "", table->str,
			  *own ? "" : " A kernel event must be recorded with -e.");
}

static bool has_hits(const struct profile *profile)
{
	for (size_t i = METRIC_COUNT; i < profile->part_count; i++)
		if (profile_part(profile, i)->total.weight)
			return true;
	return false;
}

gboolean input_review(const struct input *input, GError **error)
{
	const struct profile *profile = input->profile;
	g_autofree char *name = input_name_files(input->paths);
	uint64_t recorded = profile->recorded.samples;
	if (!check_metric(profile, name, error))
		return FALSE;
	if (!recorded && !profile->recorded.weight)
		warn_of_emptiness(profile, name);
	/* Unless a metric asks for some of them, any event is something to show. */
	uint64_t events = metric_is_samples(profile->metric) ? profile->recorded_events : 0;
	bool has_others =
		(profile->has_marks && metric_is_samples(profile->metric)) ||
		((metric_is_samples(profile->metric) || !input->filter->has_chosen_metric) &&
		 has_hits(profile));
	if (profile->total.samples || (profile->hits && profile->total.weight) || has_others ||
	    (events ? profile_event_total(profile) : !recorded))
		return TRUE;
	g_autofree char *clock_times = explain_clock_times(profile);
	return file_fail(G_FILE_ERROR_FAILED, error,
			 "the filters match none of the %s %s in %s.\n%s",
			 figure_count(recorded ?: events).text,
			 recorded ? profile->metric->counted : "events", name,
			 clock_times ?: cure_for_no_match(input));
}

void input_suggest_metric(const struct input *input)
{
	const struct profile *profile = input->profile;
	if (!metric_is_samples(profile->metric) || profile->total.samples ||
	    (!profile_event_total(profile) && !has_hits(profile)))
		return;
	g_autofree char *name = input_name_files(input->paths);
	message_print("%s gives events but no samples%s, so there are no stacks to show.\n"
		      "Choose those of the events with --metric, as in --metric %s.",
		      name, profile->recorded.samples ? " that pass the filters" : "",
		      profile_part(profile, has_hits(profile) ? METRIC_COUNT : METRIC_ALLOC_BYTES)
			      ->metric->name);
}
