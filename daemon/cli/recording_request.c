/* Turns those options' text into a recording's settings. */
#include "daemon/cli/recording_request.h"

#include "analysis/export/formats.h"
#include "base/text/values.h"
#include "collectors/agent/selection.h"
#include "daemon/cli/browser.h"
#include "daemon/cli/event_option.h"
#include "daemon/cli/options.h"

/* The options as they were typed; NULL or FALSE where they were not. */
typedef struct typed_options {
	char *frequency, *duration, *last, *mode, *collector, *max_depth, *unwind, *alloc_interval;
	char *frames;
	GStrv events;
	gboolean tasks, registers, no_inline, lossless;
} typed_options;

static void typed_options_clear(struct typed_options *typed)
{
	g_free(typed->frequency);
	g_free(typed->duration);
	g_free(typed->last);
	g_free(typed->mode);
	g_free(typed->collector);
	g_free(typed->max_depth);
	g_free(typed->unwind);
	g_free(typed->alloc_interval);
	g_free(typed->frames);
	g_strfreev(typed->events);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(typed_options, typed_options_clear)

static gboolean parse_mode(const char *text, enum sampling_mode *mode, GError **error)
{
	static const struct choice modes[] = {
		{ "cpu", SAMPLE_CPU_TIME },   { "wall", SAMPLE_WALL_TIME },
		{ "none", SAMPLE_NOTHING },   { "process", SAMPLE_CPU_TIME },
		{ "real", SAMPLE_WALL_TIME }, { 0 },
	};
	return value_parse_choice("--mode", text, modes, (int *)mode, error);
}

static gboolean check_tasks(const struct sampling_options *sampling, GError **error)
{
	return !sampling->reads_tasks || sampling->mode == SAMPLE_WALL_TIME ||
	       usage_fail(error, "--tasks shows tasks that wait, which only wall mode samples.\n"
				 "Leave out --mode, or give --mode wall.");
}

static gboolean parse_collector(const char *text, const struct collector_type **type,
				GError **error)
{
	g_autoptr(GArray) choices = g_array_new(TRUE, TRUE, sizeof(struct choice));
	g_array_append_val(choices, ((struct choice){ "auto", -1 }));
	for (int i = 0; collector_types[i]; i++)
		g_array_append_val(choices, ((struct choice){ collector_types[i]->name, i }));
	int index;
	if (!value_parse_choice("--collector", text, (void *)choices->data, &index, error))
		return FALSE;
	*type = index < 0 ? NULL : collector_types[index];
	return TRUE;
}

static gboolean parse_duration(const char *option, const char *text, uint64_t *duration,
			       GError **error)
{
	if (!text)
		return TRUE;
	if (!value_parse_time(option, text, duration, error))
		return FALSE;
	return *duration || usage_fail(error,
				       "%s cannot be \"%s\".\nGive a time above zero, "
				       "or leave it out to record all until the end.",
				       option, text);
}

static gboolean open_events(const struct typed_options *typed, struct recording_request *request,
			    GError **error)
{
	g_autofree char *list = NULL;
	if (!event_option_parse(typed->events, &request->options.kernel_events, &list, error))
		return FALSE;
	request->options.sampling.kernel_events = request->options.kernel_events;
	request->names_agent_events = list != NULL;
	if (!managed_options_check(&request->managed, error))
		return FALSE;
	managed_options_add_events(&request->managed, &list);
	request->is_lossless = typed->lossless || request->managed.heap_snapshot;
	request->options.stays_local |=
		request->is_lossless || request->last || request->options.crashes.folder;
	struct event_options options = {
		.list = list,
		.is_lossless = request->is_lossless,
		.wants_crashes = request->options.crashes.folder,
		.max_depth = request->options.sampling.max_depth,
	};
	/* With no samples, events are all that was asked for. */
	if (!list && !request->options.kernel_events &&
	    request->options.sampling.mode == SAMPLE_NOTHING)
		options.list = DEFAULT_EVENTS;
	if (typed->alloc_interval &&
	    !value_parse_size("--alloc-interval", typed->alloc_interval,
			      LONGEST_ALLOCATION_INTERVAL, &options.allocation_interval, error))
		return FALSE;
	request->options.events = agent_collector_open(&options, error);
	if (!request->options.events)
		return FALSE;
	const struct event_set *chosen =
		&agent_collector_listening(request->options.events)->selected;
	return !typed->alloc_interval || event_set_has(chosen, EVENT_native_allocation) ||
	       event_set_has(chosen, EVENT_gc_allocation_sample) ||
	       usage_fail(error, "--alloc-interval concerns allocations, which are not recorded.\n"
				 "Record them with -e alloc.");
}

static gboolean apply(const struct typed_options *typed, struct recording_request *request,
		      GError **error)
{
	struct recording_options *options = &request->options;
	struct sampling_options *sampling = &options->sampling;
	options->socket = request->socket;
	sampling->max_depth = DEFAULT_MAX_DEPTH;
	sampling->keeps_registers = typed->registers;
	sampling->reads_tasks = typed->tasks;
	options->naming.leave_out_inlined = typed->no_inline;
	options->naming.symbol_folders = (const char *const *)request->symbol_folders;

	if (typed->frequency && !value_parse_number("--frequency", typed->frequency, "Hz",
						    HIGHEST_FREQUENCY, &sampling->frequency, error))
		return FALSE;
	if (typed->max_depth && !value_parse_number("--max-depth", typed->max_depth, NULL,
						    LARGEST_MAX_DEPTH, &sampling->max_depth, error))
		return FALSE;
	if (!frame_view_parse("--frames", typed->frames, &request->view, error))
		return FALSE;
	options->naming.wants_runtime_in_detail =
		request->view == VIEW_ALL || request->view == VIEW_NATIVE;
	return parse_duration("--duration", typed->duration, &request->duration, error) &&
	       parse_duration("--last", typed->last, &request->last, error) &&
	       crash_options_parse(&request->crashes, &options->crashes, error) &&
	       parse_mode(typed->mode
				  ?: typed->tasks ? "wall"
						  : NULL,
			  &sampling->mode, error) &&
	       check_tasks(sampling, error) &&
	       parse_collector(typed->collector, &options->collector, error) &&
	       value_parse_either("--unwind", typed->unwind, "auto", "fp",
				  &sampling->frame_pointers_only, error) &&
	       value_check_folders("--symbols", request->symbol_folders, error) &&
	       value_check_folders("--source", request->source.folders, error) &&
	       open_events(typed, request, error);
}

static void append_entries(GArray *to, const GOptionEntry *entries, const char *const *names)
{
	for (; entries && entries->long_name; entries++)
		if (!names || g_strv_contains(names, entries->long_name))
			g_array_append_vals(to, entries, 1);
}

struct recording_request *recording_request_parse(GOptionContext *context,
						  const GOptionEntry *own_entries,
						  const char *const *names, char **argv,
						  GError **error)
{
	g_autoptr(recording_request) request = g_new0(struct recording_request, 1);
	g_auto(typed_options) typed = { 0 };
	const GOptionArg text = G_OPTION_ARG_FILENAME;
	const GOptionEntry entries[] = {
		{ "frequency", 'F', 0, text, &typed.frequency,
		  "Samples a second (default: 999; 99 in wall mode and with ptrace)", "HZ" },
		{ "duration", 'd', 0, text, &typed.duration, "Stop after 30, 1.5s, 500ms, 2m, ...",
		  "TIME" },
		{ "last", 0, 0, text, &typed.last,
		  "Keep only so much of the end; SIGUSR1 writes it at once", "TIME" },
		{ "mode", 0, 0, text, &typed.mode,
		  "Time on a CPU (default), all elapsed time, or events only", "cpu|wall|none" },
		{ "tasks", 0, 0, G_OPTION_ARG_NONE, &typed.tasks,
		  "Also waiting goroutines and asyncio tasks; implies --mode wall", NULL },
		{ "events", 'e', 0, G_OPTION_ARG_FILENAME_ARRAY, &typed.events,
		  "alloc, locks, page-faults, syscall:NAME, ...; `profd events` lists all",
		  "LIST" },
		{ "lossless", 0, 0, G_OPTION_ARG_NONE, &typed.lossless,
		  "Let the target wait for profd rather than drop events", NULL },
		{ "alloc-interval", 0, 0, text, &typed.alloc_interval,
		  "Sample one allocation in each so many bytes (default: 512K; 1 takes all)",
		  "SIZE" },
		{ "calls", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &request->managed.calls,
		  "Mono: count and time the calls of these methods, classes or assemblies",
		  "GLOB" },
		{ "call-context", 0, 0, G_OPTION_ARG_NONE, &request->managed.call_context,
		  "Mono: keep this, the arguments and the result of those calls", NULL },
		{ "coverage", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &request->managed.coverage,
		  "Mono: count how often each line of these runs", "GLOB" },
		{ "heap-snapshot", 0, 0, G_OPTION_ARG_NONE, &request->managed.heap_snapshot,
		  "Mono: at the end, list the live objects and what keeps them; implies --lossless",
		  NULL },
		{ "collector", 0, 0, text, &typed.collector,
		  "auto (default) takes bpf or perf; ptrace stops threads", "NAME" },
		{ "max-depth", 0, 0, text, &typed.max_depth, "Frames to keep (default: 1024)",
		  "N" },
		{ "unwind", 0, 0, text, &typed.unwind,
		  "By unwind tables (default), or by frame pointers alone", "auto|fp" },
		{ "registers", 0, 0, G_OPTION_ARG_NONE, &typed.registers,
		  "Keep all general registers with each sample", NULL },
		{ "symbols", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &request->symbol_folders,
		  "One more place to find debug files", "DIR" },
		{ "no-inline", 0, 0, G_OPTION_ARG_NONE, &typed.no_inline,
		  "Leave out inlined frames", NULL },
		SOCKET_OPTION(&request->socket),
		{ "output", 'o', 0, text, &request->output,
		  "Where to write; - is standard output (default: profile.profd)", "FILE" },
		{ "format", 'f', 0, text, &request->format,
		  "What to write (default: by the file's ending)", "NAME" },
		OPEN_OPTION(&request->opens),
		FRAMES_OPTION(&typed.frames),
		INCLUDE_ARGS_OPTION(&request->includes_arguments),
		INCLUDE_SOURCE_OPTION(&request->source.is_included),
		SOURCE_OPTION(&request->source.folders),
		{ 0 },
	};
	g_autofree GOptionEntry *crash_entries = crash_entries_new(&request->crashes);
	g_autoptr(GArray) offered = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));
	append_entries(offered, own_entries, NULL);
	append_entries(offered, entries, names);
	append_entries(offered, crash_entries, names);
	g_option_context_add_main_entries(context, (void *)offered->data, NULL);
	g_auto(GStrv) words = options_parse(context, (void *)offered->data, argv, error);
	if (!words || !apply(&typed, request, error))
		return NULL;
	request->words = g_strdupv(words + (g_strcmp0(words[1], "--") == 0 ? 2 : 1));
	return g_steal_pointer(&request);
}

void recording_request_free(struct recording_request *request)
{
	g_clear_pointer(&request->options.events, agent_collector_free);
	g_clear_pointer(&request->options.kernel_events, kernel_events_free);
	managed_options_clear(&request->managed);
	typed_crash_options_clear(&request->crashes);
	g_free(request->output);
	g_free(request->format);
	g_free(request->socket);
	g_strfreev(request->symbol_folders);
	source_options_clear(&request->source);
	g_strfreev(request->words);
	g_free(request);
}
