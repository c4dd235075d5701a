/* Turns each filter's text into a part of a struct filter. */
#include "daemon/cli/filter_options.h"

#include <string.h>

#include "analysis/profile/hidden_frames.h"
#include "analysis/profile/slow_spans.h"
#include "base/text/clock_time.h"
#include "base/text/duration.h"
#include "base/text/values.h"

static gboolean refuse(const char *option, const char *value, const char *cure, GError **error)
{
	return usage_fail(error, "%s cannot be \"%s\".\n%s", option, value, cure);
}

/* A list without items has an empty one, which no option takes. */
static GPtrArray *split_list(const char *list)
{
	GPtrArray *items = g_ptr_array_new_with_free_func(g_free);
	value_add_names(items, list);
	if (!items->len)
		g_ptr_array_add(items, g_strdup(""));
	return items;
}

static gboolean take_pids(const char *option, const char *value, void *data, GError **error)
{
	struct filter *filter = data;
	g_autoptr(GPtrArray) items = split_list(value);
	for (guint i = 0; i < items->len; i++) {
		guint64 number;
		if (!g_ascii_string_to_unsigned(items->pdata[i], 10, 0, UINT32_MAX, &number, NULL))
			return refuse(option, value, "Give process ids, as in 812 or 812,815.",
				      error);
		uint32_t pid = number;
		g_array_append_val(filter->pids, pid);
	}
	return TRUE;
}

/* A name may hold commas and spaces, so only numbers make a list. */
static gboolean take_thread(const char *option, const char *value, void *data, GError **error)
{
	struct filter *filter = data;
	g_ptr_array_add(filter->threads, g_utf8_make_valid(value, -1));
	if (!value[strspn(value, G_CSET_DIGITS LIST_SEPARATORS)])
		value_add_names(filter->threads, value);
	return TRUE;
}

static gboolean take_label(const char *option, const char *value, void *data, GError **error)
{
	g_autofree char *valid = g_utf8_make_valid(value, -1);
	g_auto(GStrv) parts = g_strsplit(valid, "=", 2);
	if (g_strv_length(parts) != 2 || !*parts[0])
		return refuse(option, value, "Give a key and a value, as in request=42.", error);
	filter_add_label(data, parts[0], parts[1]);
	return TRUE;
}

static gboolean take_states(const char *option, const char *value, void *data, GError **error)
{
	struct filter *filter = data;
	g_autoptr(GPtrArray) items = split_list(value);
	for (guint i = 0; i < items->len; i++) {
		uint32_t state = 0;
		while (state < STATE_COUNT &&
		       g_ascii_strcasecmp(items->pdata[i], state_name(state)) != 0)
			state++;
		if (state == STATE_UNKNOWN || state == STATE_COUNT)
			return refuse(option, value,
				      "Choose among running, runnable, sleeping, uninterruptible, "
				      "stopped and gil.",
				      error);
		filter->states |= 1u << state;
	}
	return TRUE;
}

static gboolean take_programs(const char *option, const char *value, void *data, GError **error)
{
	struct filter *filter = data;
	g_autofree char *valid = g_utf8_make_valid(value, -1);
	if (!*g_strstrip(valid))
		return refuse(option, value, "Give a process's name, as in nginx or 'python*'.",
			      error);
	/* A name may hold a comma too. */
	g_ptr_array_add(filter->programs, g_strdup(valid));
	g_auto(GStrv) names = g_strsplit(valid, ",", -1);
	for (char **name = names; names[1] && *name; name++)
		g_ptr_array_add(filter->programs, g_strdup(g_strstrip(*name)));
	return TRUE;
}

static bool is_in_order(const struct filter *filter)
{
	const struct clock_time *from = filter->from_clock, *to = filter->to_clock;
	if (from && to && from->has_date && to->has_date)
		return clock_time_resolve(from, 0) < clock_time_resolve(to, 0);
	return filter->from < filter->to;
}

static gboolean take_time(const char *option, const char *value, void *data, GError **error)
{
	struct filter *filter = data;
	bool is_start = g_str_equal(option, "--from");
	uint64_t *time = is_start ? &filter->from : &filter->to;
	struct clock_time **clock = is_start ? &filter->from_clock : &filter->to_clock, typed;
	*time = is_start ? 0 : UINT64_MAX;
	g_clear_pointer(clock, g_free);
	if (clock_time_parse(value, &typed))
		*clock = g_memdup2(&typed, sizeof(typed));
	else if (!duration_parse(value, time, NULL))
		return refuse(option, value,
			      "Give how far into the recording, as in 1.5s or 2m; or a time, as in "
			      "14:05:30 or \"2026-03-01 14:05\".",
			      error);
	return is_in_order(filter) ||
	       refuse(option, value, "Give a --to that is later than --from.", error);
}

/* A span's name may hold any sign, and a time holds no "=". */
static gboolean take_slowness(const char *option, const char *value, void *data, GError **error)
{
	struct filter *filter = data;
	const char *equals = strrchr(value, '=');
	g_autofree char *name = equals ? g_utf8_make_valid(value, equals - value) : NULL;
	uint64_t threshold;
	if (filter->slow_spans)
		return usage_fail(error, "%s is given twice.\nGive one time.", option);
	if (!value_parse_time(option, equals ? equals + 1 : value, &threshold, error))
		return FALSE;
	filter->slow_spans = slow_spans_new(name, threshold);
	return TRUE;
}

static gboolean take_hidden(const char *option, const char *value, void *data, GError **error)
{
	struct filter *filter = data;
	return hidden_names_add(&filter->frames.hidden, value, error);
}

static gboolean take_metric(const char *option, const char *value, void *data, GError **error)
{
	filter_set_metric(data, value);
	return TRUE;
}

static gboolean take_frames(const char *option, const char *value, void *data, GError **error)
{
	struct filter *filter = data;
	return frame_view_parse(option, value, &filter->frames.view, error);
}

/* As a file name, a value comes as it was typed, whatever the locale. */
#define FILTER(name, take, description, value)                                                   \
	{                                                                                        \
		name, 0, G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK, take, description, value \
	}

static const GOptionEntry entries[] = {
	FILTER("pid", take_pids, "Keep only these processes", "PID,..."),
	FILTER("program", take_programs, "Keep only the processes whose names match", "GLOB"),
	FILTER("thread", take_thread, "Keep only these threads, or those whose names match",
	       "TID,...|GLOB"),
	FILTER("label", take_label, "Keep only samples with this label", "KEY=VALUE"),
	FILTER("state", take_states, "Keep only running, runnable, sleeping, gil, ... threads",
	       "STATE,..."),
	FILTER("from", take_time, "Start this long into the recording, or at a time such as 14:05",
	       "TIME"),
	FILTER("to", take_time, "Stop this long into the recording, or at such a time", "TIME"),
	FILTER("slower-than", take_slowness, "Keep only the time in spans that took longer",
	       "[SPAN=]TIME"),
	FILTER("metric", take_metric,
	       "samples (default), blame, alloc-bytes, live-bytes, lock-time, exceptions, or a "
	       "kernel event as -e had it",
	       "NAME"),
	FILTER("frames", take_frames, FRAMES_HELP, FRAMES_VALUES),
	FILTER("hide", take_hidden, HIDE_HELP, "GLOB,..."),
	{ 0 },
};

GOptionGroup *filter_options_new(const GOptionEntry *own_entries, struct filter *filter)
{
	GOptionGroup *group = g_option_group_new(NULL, NULL, NULL, filter, NULL);
	g_option_group_add_entries(group, own_entries);
	g_option_group_add_entries(group, entries);
	return group;
}
