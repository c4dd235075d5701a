/* profd top: shows the hottest functions of running processes, live. */
#include "analysis/profile/hidden_frames.h"
#include "analysis/profile/hit_metric.h"
#include "base/clock.h"
#include "base/text/messages.h"
#include "base/text/values.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/live_view.h"
#include "daemon/cli/own_process.h"
#include "daemon/cli/scope_options.h"
#include "stacks/target/scope.h"

#define DEFAULT_LIMIT 20
#define DEFAULT_WINDOW (5 * SECOND)
#define SHORTEST_TIME (RECORDING_TICK_MS * MILLISECOND)
#define LONGEST_TIME (3600 * SECOND)

/* Those of `attach` that bear on samples. */
static const char *const shared_options[] = { "frequency", "duration", "mode",	  "collector",
					      "max-depth", "unwind",   "symbols", "no-inline",
					      "socket",	   "frames",   "tasks",	  "source",
					      "events",	   NULL };

static gboolean parse_time(const char *option, const char *text, uint64_t *time, GError **error)
{
	if (text && !value_parse_time(option, text, time, error))
		return FALSE;
	return (*time >= SHORTEST_TIME && *time <= LONGEST_TIME) ||
	       usage_fail(error, "%s cannot be \"%s\".\nGive a time from 100ms to 1h.", option,
			  text);
}

static gboolean check_mode(const struct recording_request *request, GError **error)
{
	const struct sampling_options *sampling = &request->options.sampling;
	if (request->names_agent_events)
		return usage_fail(error, "top shows the kernel's events, but not the agent's.\n"
					 "Record those with `profd attach`.");
	if (sampling->kernel_events)
		return sampling->mode != SAMPLE_WALL_TIME ||
		       usage_fail(error, "top shows either a kernel event or wall time.\n"
					 "Leave out -e, or --mode and --tasks.");
	return sampling->mode != SAMPLE_NOTHING ||
	       usage_fail(error, "top shows samples, and --mode none takes none.\n"
				 "Choose cpu or wall.");
}

/* A kernel event takes the timer's place. @name is NULL for the first. */
static gboolean choose_metric(struct sampling_options *sampling, const char *name,
			      struct live_options *options, GError **error)
{
	const struct kernel_events *events = sampling->kernel_events;
	if (!events && !name)
		return TRUE;
	sampling->mode = SAMPLE_NOTHING;
	options->metric = name ?: events->each[0].name;
	g_autoptr(hit_metric) metric = hit_metric_parse(options->metric);
	for (unsigned i = 0; events && i < events->count; i++)
		if (hit_metric_is_of(metric, events->each[i].name))
			return TRUE;
	return usage_fail(error,
			  "--metric cannot be \"%s\", which is none of the kernel events of -e.\n"
			  "Give both, as in -e syscall:read --metric syscall:read:time.",
			  name);
}

int command_top(int argc, char **argv)
{
	g_autofree char *interval = NULL;
	g_autofree char *window = NULL;
	g_autofree char *sort = NULL;
	g_autofree char *limit = NULL;
	g_autofree char *metric = NULL;
	g_auto(scope_options) whom = { 0 };
	g_auto(GStrv) typed_hidden = NULL;
	g_autoptr(hidden_names) hidden = NULL;
	const GOptionArg text = G_OPTION_ARG_FILENAME;
	const GOptionEntry entries[] = {
		SCOPE_OPTIONS(&whom),
		SCOPE_RUNTIME_OPTION(&whom),
		{ "interval", 0, 0, text, &interval, "Time between updates (default: 1s)", "TIME" },
		{ "window", 0, 0, text, &window,
		  "How far back the figures look (default: 5s, or the interval)", "TIME" },
		{ "sort", 0, 0, text, &sort,
		  "Rank by time in a function (default), or in and below it", "self|total" },
		{ "limit", 'n', 0, text, &limit, "Rows in a plain snapshot (default: 20)",
		  "N|all" },
		{ "metric", 0, 0, text, &metric,
		  "The kernel event to show, or syscall:NAME:time or :bytes (default: the first of "
		  "-e)",
		  "NAME" },
		HIDE_OPTION(&typed_hidden),
		{ 0 },
	};
	g_autoptr(GOptionContext) context = g_option_context_new("PID|NAME...");
	g_option_context_set_summary(context, "Show the hottest functions of running processes, "
					      "live.\nWithout a terminal, print snapshots.");
	g_autoptr(GError) error = NULL;
	if (!own_process_prepare(NULL, &error))
		return message_fail(error);
	g_autoptr(recording_request) request =
		recording_request_parse(context, entries, shared_options, argv, &error);
	struct live_options options = { .interval = SECOND, .limit = DEFAULT_LIMIT };
	if (!request || !check_mode(request, &error) ||
	    !choose_metric(&request->options.sampling, metric, &options, &error) ||
	    !parse_time("--interval", interval, &options.interval, &error))
		return message_fail(error);

	options.window = MAX(DEFAULT_WINDOW, options.interval);
	if (!parse_time("--window", window, &options.window, &error) ||
	    !value_parse_either("--sort", sort, "self", "total", &options.by_total, &error) ||
	    !hidden_names_add_all(&hidden, typed_hidden, &error) ||
	    (limit && !value_parse_limit(limit, &options.limit, &error)) ||
	    !scope_options_apply(&whom, "top", request->words, &request->options, &error))
		return message_fail(error);
	g_autofree char *target = scope_describe(&request->options.sampling.scope);
	request->options.target = target;
	options.hidden = hidden;
	return live_view_run(request, &options);
}
