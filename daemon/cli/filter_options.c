/* Turns each filter's text into a part of a struct filter. */
#include "daemon/cli/filter_options.h"

#include <string.h>

#include "analysis/profile/slow_spans.h"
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

static gboolean take_time(const char *option, const char *value, void *data, GError **error)
{
	struct filter *filter = data;
	uint64_t *time = g_str_equal(option, "--from") ? &filter->from : &filter->to;
	if (!value_parse_time(option, value, time, error))
		return FALSE;
	return filter->from < filter->to ||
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

static gboolean take_metric(const char *option, const char *value, void *data, GError **error)
{
	struct filter *filter = data;
	struct choice choices[METRIC_COUNT + 1] = { 0 };
	for (int id = 0; id < METRIC_COUNT; id++)
		choices[id] = (struct choice){ metrics[id].name, id };
	int chosen;
	if (!value_parse_choice(option, value, choices, &chosen, error))
		return FALSE;
	filter->metric = &metrics[chosen];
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
	FILTER("thread", take_thread, "Keep only these threads, or those whose names match",
	       "TID,...|GLOB"),
	FILTER("label", take_label, "Keep only samples with this label", "KEY=VALUE"),
	FILTER("state", take_states, "Keep only running, runnable, sleeping, gil, ... threads",
	       "STATE,..."),
	FILTER("from", take_time, "Start this long into the recording", "TIME"),
	FILTER("to", take_time, "Stop this long into the recording", "TIME"),
	FILTER("slower-than", take_slowness, "Keep only the time in spans that took longer",
	       "[SPAN=]TIME"),
	FILTER("metric", take_metric,
	       "samples (default), blame, alloc-bytes, live-bytes, lock-time or exceptions",
	       "NAME"),
	FILTER("frames", take_frames, FRAMES_HELP, FRAMES_VALUES),
	{ 0 },
};

GOptionGroup *filter_options_new(const GOptionEntry *own_entries, struct filter *filter)
{
	GOptionGroup *group = g_option_group_new(NULL, NULL, NULL, filter, NULL);
	g_option_group_add_entries(group, own_entries);
	g_option_group_add_entries(group, entries);
	return group;
}
