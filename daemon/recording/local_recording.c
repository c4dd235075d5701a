/* Joins a collector, the naming and the stream, and keeps their order at the start and the end. */
#include "daemon/recording/recording.h"

#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "collectors/task_sampler.h"
#include "daemon/control/wire.h"
#include "daemon/recording/crash_watch.h"
#include "daemon/recording/hit_sink.h"
#include "stacks/runtimes/watch.h"

/* With one tick's delay on top, the stream is never more than a second behind. */
#define FLUSH_INTERVAL (850 * MILLISECOND)
#define NAMING_WAIT_BEFORE_FLUSH_US 50000

struct local_recording {
	struct recording base;
	const struct recording_options *options;
	struct stream_sink sink;
	struct capture *capture;
	struct collector *collector;
	struct crash_watch *crashes;
	uint64_t start_time, flush_time, stop_time;
};

static void local_free(struct recording *base)
{
	struct local_recording *recording = (struct local_recording *)base;
	g_clear_pointer(&recording->crashes, crash_watch_free);
	agent_collector_leave(recording->options->events);
	collector_free(recording->collector);
	stream_sink_clear(&recording->sink);
	capture_free(recording->capture);
	g_free(recording);
}

static char *local_describe(const struct recording *base)
{
	const struct local_recording *recording = (const struct local_recording *)base;
	if (recording->options->sampling.mode == SAMPLE_NOTHING)
		return recording->options->sampling.kernel_events
			       ? g_strdup_printf("events only, with the %s collector",
						 recording->collector->type->name)
			       : g_strdup("events only");
	return g_strdup_printf("%s time at %u Hz with the %s collector",
			       name_of_mode(recording->options->sampling.mode),
			       recording->collector->frequency, recording->collector->type->name);
}

static void local_begin(struct recording *base)
{
	struct local_recording *recording = (struct local_recording *)base;
	static const Profd__V1__Mode modes[] = {
		[SAMPLE_CPU_TIME] = PROFD__V1__MODE__MODE_CPU,
		[SAMPLE_WALL_TIME] = PROFD__V1__MODE__MODE_WALL,
		[SAMPLE_NOTHING] = PROFD__V1__MODE__MODE_NONE,
	};
	const struct recording_options *options = recording->options;
	const struct listening *listening = agent_collector_listening(options->events);
	g_autofree const char **groups =
		selection_groups(&listening->selected, listening->own_catalogue);
	g_autoptr(GArray) kernel_events = hit_sink_describe(capture_sources(recording->capture));
	struct stream_settings settings = {
		.collector = recording->collector->type->name,
		.mode = modes[options->sampling.mode],
		.frequency = recording->collector->frequency,
		.max_depth = options->sampling.max_depth,
		.unwind = options->sampling.frame_pointers_only ? "fp" : "auto",
		.register_names = options->sampling.keeps_registers ? register_names : NULL,
		.target = options->target,
		.event_groups = groups,
		.has_tasks = options->sampling.reads_tasks,
		.kernel_events = (const struct stream_kernel_event *)kernel_events->data,
		.kernel_event_count = kernel_events->len,
	};
	stream_begin(recording->sink.stream, &settings, recording->start_time);
}

/* With none left, procfs cannot be read, and a process merely seems to have no mappings. */
static void check_descriptors(struct local_recording *recording)
{
	auto_close int spare = open("/", O_PATH | O_CLOEXEC);
	if (spare < 0 && errno == EMFILE)
		stream_sink_note_lack_of_descriptors(&recording->sink);
}

static void local_tick(struct recording *base)
{
	struct local_recording *recording = (struct local_recording *)base;
	capture_drain(recording->capture);
	check_descriptors(recording);
	uint64_t now = clock_now();
	bool is_due = now - recording->flush_time >= FLUSH_INTERVAL;
	uint64_t watermark = is_due ? capture_settle(recording->capture) : 0;
	stream_sink_catch_up(&recording->sink);
	if (is_due) {
		stream_flush(recording->sink.stream, watermark);
		recording->flush_time = now;
	}
}

static bool local_wait_for_names(struct recording *base, int64_t timeout_us)
{
	return namer_deliver(((struct local_recording *)base)->sink.namer, timeout_us);
}

static void local_flush(struct recording *base)
{
	struct local_recording *recording = (struct local_recording *)base;
	capture_drain(recording->capture);
	uint64_t watermark = capture_settle(recording->capture);
	stream_sink_catch_up(&recording->sink);
	local_wait_for_names(base, NAMING_WAIT_BEFORE_FLUSH_US);
	stream_flush(recording->sink.stream, watermark);
	recording->flush_time = clock_now();
}

static bool local_begin_anew(struct recording *base)
{
	struct local_recording *recording = (struct local_recording *)base;
	uint64_t now = clock_now();
	local_flush(base);
	if (!stream_sink_reset(&recording->sink))
		return false;
	recording->start_time = now;
	local_begin(base);
	return true;
}

static void local_stop(struct recording *base)
{
	struct local_recording *recording = (struct local_recording *)base;
	check_descriptors(recording);
	g_clear_pointer(&recording->crashes, crash_watch_free);
	capture_finish(recording->capture);
	recording->collector->type->stop(recording->collector);
	agent_collector_stop(recording->options->events);
	recording->stop_time = clock_now();
	if (recording->capture->tasks)
		task_sampler_settle(recording->capture->tasks, recording->stop_time);
	capture_settle(recording->capture);
	runtime_watch_finish(recording->capture->stacks.runtimes);
	stream_sink_catch_up(&recording->sink);
	stream_flush(recording->sink.stream, recording->stop_time);
}

static void local_end(struct recording *base)
{
	struct local_recording *recording = (struct local_recording *)base;
	if (!local_wait_for_names(base, 0))
		stream_add_note(recording->sink.stream,
				"the recording was ended before all frames had their names.");
	stream_end(recording->sink.stream, recording->stop_time);
}

static const struct recording_type local_type = {
	.free = local_free,
	.describe = local_describe,
	.begin = local_begin,
	.tick = local_tick,
	.flush = local_flush,
	.begin_anew = local_begin_anew,
	.stop = local_stop,
	.wait_for_names = local_wait_for_names,
	.end = local_end,
};

struct recording *local_recording_open(const struct recording_options *options,
				       struct stream_writer *stream, GError **error)
{
	struct probe_target probed = { &options->sampling.scope, options->command,
				       options->environment, options->naming.symbol_folders };
	if (!options->opened && !kernel_events_resolve(options->kernel_events, &probed, error))
		return NULL;
	g_autofree char *passed_over = NULL;
	struct collector *collector =
		options->opened
			?: collector_open(options->collector, &options->sampling, &passed_over,
					  error);
	if (!collector)
		return NULL;

	struct local_recording *recording = g_new0(struct local_recording, 1);
	recording->base.type = &local_type;
	recording->options = options;
	recording->collector = collector;
	recording->base.passed_over = g_steal_pointer(&passed_over);
	recording->capture = capture_new(&options->sampling, options->naming.symbol_folders,
					 &recording->sink.base);
	stream_sink_init(&recording->sink, stream, &recording->capture->stacks, &options->naming,
			 options->sampling.keeps_registers);
	recording->sink.origins = options->origins;
	recording->sink.spares_runtimes =
		!options->naming.wants_runtime_in_detail && !collector->type->lacks_managed_frames;
	struct runtime_watch *watch = recording->capture->stacks.runtimes;
	runtime_watch_expect(watch, options->prepared_runtimes);
	bool wants_events =
		selection_needs_profiler(&agent_collector_listening(options->events)->selected);
	if (options->leaves_runtimes_alone ||
	    runtime_watch_open(watch, &options->sampling.scope, wants_events, error)) {
		recording->start_time = recording->flush_time = clock_now();
		capture_start(recording->capture, recording->start_time);
		collector->type->start(collector, recording->capture);
		runtime_watch_start(watch);
		if (options->crashes.folder)
			recording->crashes =
				crash_watch_new(&recording->base, options, recording->capture);
		if (agent_collector_start(options->events, recording->capture, error))
			return &recording->base;
	}
	recording_free(&recording->base);
	return NULL;
}
