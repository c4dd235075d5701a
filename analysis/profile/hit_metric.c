/* Spells the metrics of kernel events, and finds each one's event in a header. */
#include "analysis/profile/hit_metric.h"

#include <fnmatch.h>
#include <string.h>

#include "base/text/printable.h"

#define CALL_PREFIX "syscall:"
/* In bytes. A path may be part of a name. */
#define LONGEST_NAME 4608
#define LONGEST_CALL 128

static const char *const suffixes[HIT_MEASURES] = { "", ":time", ":bytes" };

static char *clean_name(const char *name)
{
	g_autofree char *start = g_strndup(name, strnlen(name, LONGEST_NAME));
	return printable_new(start);
}

/* Takes @event. */
static void set_event(struct hit_metric *metric, char *event)
{
	g_free(metric->event);
	g_free((char *)metric->metric.name);
	metric->metric.events = metric->event = event;
	metric->metric.name = metric->metric.title = metric->metric.pprof_weight =
		g_strconcat(event, suffixes[metric->measure], NULL);
}

struct hit_metric *hit_metric_new(const char *event, enum hit_measure measure)
{
	static const enum metric_unit units[HIT_MEASURES] = { UNIT_COUNT, UNIT_TIME, UNIT_BYTES };
	static const char *const why_none[HIT_MEASURES] = {
		"The event did not occur in the target.",
		"No such call returned in the target, or its collector does not time calls.",
		"No such call moved any bytes in the target, or its collector does not tell them.",
	};
	struct hit_metric *metric = g_new0(struct hit_metric, 1);
	metric->metric = (struct metric){ .unit = units[measure],
					  .counted = "hits",
					  .pprof_count = "hits",
					  .why_none = why_none[measure] };
	metric->measure = measure;
	set_event(metric, clean_name(event));
	return metric;
}

/* What follows the prefix of a system call's event; NULL for any other. */
static const char *calls_of(const char *event)
{
	return g_ascii_strncasecmp(event, CALL_PREFIX, strlen(CALL_PREFIX)) == 0
		       ? event + strlen(CALL_PREFIX)
		       : NULL;
}

struct hit_metric *hit_metric_parse(const char *name)
{
	g_autofree char *event = g_strstrip(g_strdup(name));
	char *suffix = calls_of(event) ? strrchr(calls_of(event), ':') : NULL;
	for (enum hit_measure measure = HIT_TIME; suffix && measure < HIT_MEASURES; measure++) {
		if (g_ascii_strcasecmp(suffix, suffixes[measure]) == 0) {
			*suffix = '\0';
			return hit_metric_new(event, measure);
		}
	}
	return hit_metric_new(event, HIT_COUNT);
}

void hit_metric_free(struct hit_metric *metric)
{
	g_free(metric->event);
	g_free((char *)metric->metric.name);
	g_free(metric);
}

void hit_metric_adopt(struct hit_metric *metric, const Profd__V1__KernelEvent *source)
{
	g_autofree char *name = clean_name(source->name);
	if (g_ascii_strcasecmp(name, metric->event) == 0)
		set_event(metric, g_steal_pointer(&name));
	metric->kind = source->kind;
	if (metric->measure == HIT_COUNT &&
	    source->unit == PROFD__V1__KERNEL_EVENT_UNIT__KERNEL_EVENT_UNIT_NANOSECONDS)
		metric->metric.unit = UNIT_TIME;
}

/* Both come from a file, and matching takes the product of their lengths. */
static bool glob_has_call(const char *glob, const char *call)
{
	return *call && strnlen(glob, LONGEST_CALL) < LONGEST_CALL &&
	       strnlen(call, LONGEST_CALL) < LONGEST_CALL && fnmatch(glob, call, FNM_CASEFOLD) == 0;
}

enum likeness { UNLIKE, COVERING_GLOB, SAME_BUT_FOR_CASE, SAME };

static enum likeness compare_with(const struct hit_metric *metric, const char *source)
{
	g_autofree char *name = clean_name(source);
	if (g_ascii_strcasecmp(name, metric->event) == 0)
		return g_str_equal(name, metric->event) ? SAME : SAME_BUT_FOR_CASE;
	const char *glob = calls_of(name), *calls = calls_of(metric->event);
	return glob && calls && !strchr(calls, ':') && glob_has_call(glob, calls) ? COVERING_GLOB
										  : UNLIKE;
}

struct hit_choice hit_metric_choose(const struct hit_metric *metric,
				    const Profd__V1__Settings *settings)
{
	struct hit_choice choice = { 0 };
	enum likeness best = UNLIKE;
	for (size_t i = 0; i < settings->n_kernel_events; i++) {
		enum likeness likeness = compare_with(metric, settings->kernel_events[i]->name);
		if (likeness > best) {
			best = likeness;
			choice.source = i + 1;
		}
	}
	if (best == COVERING_GLOB)
		choice.calls = calls_of(metric->event);
	return choice;
}

bool hit_metric_is_of(const struct hit_metric *metric, const char *source)
{
	return compare_with(metric, source) != UNLIKE;
}

bool hit_choice_has_call(struct hit_choice choice, const char *call)
{
	return !choice.calls || glob_has_call(choice.calls, call);
}
