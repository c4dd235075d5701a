/* Owns the shared parts of a recording and drives the timeline. */
#include "collectors/capture.h"

#include <glib-unix.h>
#include <linux/perf_event.h>

#include "base/clock.h"
#include "collectors/cpu_usage.h"
#include "collectors/kernel_settings.h"
#include "collectors/remap_watch.h"
#include "collectors/task_sampler.h"
#include "collectors/time_accounting.h"
#include "stacks/runtimes/engine/store.h"
#include "stacks/runtimes/jit/store.h"
#include "stacks/runtimes/managed/store.h"

static void take_note(struct notes *notes, const char *text)
{
	struct sink *sink = ((struct capture *)notes)->sink;
	sink->take_note(sink, text);
}

struct capture *capture_new(const struct sampling_options *options,
			    const char *const *symbol_folders, struct sink *sink)
{
	struct capture *capture = g_new0(struct capture, 1);
	capture->notes.take = take_note;
	capture->options = options;
	capture->sink = sink;
	capture->timeline = timeline_new();
	capture->images = image_store_new(symbol_folders);
	capture->processes = process_table_new(&options->scope, capture->images);
	capture->stacks =
		(struct stack_context){ .max_depth = options->max_depth,
					.frame_pointers_only = options->frame_pointers_only,
					.processes = capture->processes,
					.notes = &capture->notes };
	stack_context_init(&capture->stacks);
	capture->hit_totals = hit_totals_new();
	capture->remaps = remap_watch_new(capture);
	capture->deepest_kernel_stack =
		kernel_setting("kernel/perf_event_max_stack", PERF_MAX_STACK_DEPTH);
	return capture;
}

void capture_free(struct capture *capture)
{
	g_clear_handle_id(&capture->early_drain, g_source_remove);
	g_clear_pointer(&capture->accounting, time_accounting_free);
	g_clear_pointer(&capture->tasks, task_sampler_free);
	g_clear_pointer(&capture->total, cpu_total_free);
	hit_totals_free(capture->hit_totals);
	remap_watch_free(capture->remaps);
	stack_context_clear(&capture->stacks);
	process_table_free(capture->processes);
	image_store_free(capture->images);
	timeline_free(capture->timeline);
	g_free(capture);
}

static gboolean drain_early(void *data)
{
	struct capture *capture = data;
	capture->early_drain = 0;
	capture_drain(capture);
	return G_SOURCE_REMOVE;
}

static void tick_engines(struct capture *capture, uint64_t now)
{
	uint64_t interval = engine_store_tick(capture->stacks.engines, now);
	g_clear_handle_id(&capture->early_drain, g_source_remove);
	if (interval && capture->may_drain_early)
		capture->early_drain = g_timeout_add(interval / MILLISECOND, drain_early, capture);
}

void capture_start(struct capture *capture, uint64_t time)
{
	capture->start_time = capture->stacks.jit->start_time = time;
	capture->may_drain_early = true;
	if (capture->options->reads_tasks && capture->options->mode == SAMPLE_WALL_TIME)
		capture->tasks = task_sampler_new(capture);
	if (capture->options->expected_engines)
		engine_store_expect(capture->stacks.engines);
	tick_engines(capture, time);
}

void capture_check_total(struct capture *capture, struct cpu_total_options options)
{
	capture->total =
		cpu_total_new(&options, capture->options, capture->processes, capture->sink);
}

void capture_drain(struct capture *capture)
{
	if (capture->options->frame_pointers_only && !capture->has_noted_frame_pointers)
		capture_note(capture,
			     "callers are uncertain: by frame pointers alone, a function that "
			     "keeps none hides its caller, even in a whole stack.\n"
			     "Leave out `--unwind fp`.");
	capture->has_noted_frame_pointers = true;
	uint64_t now = clock_now();
	if (capture->before_drain)
		capture->before_drain(capture->before_drain_data, now);
	if (capture->total)
		cpu_total_read(capture->total, now);
	remap_watch_read(capture->remaps, now);
	now = clock_now();
	timeline_advance(capture->timeline, now);
	remap_watch_compare(capture->remaps);
	process_table_sweep(capture->processes, now);
	jit_store_tick(capture->stacks.jit, now);
	managed_store_age(capture->stacks.managed);
	tick_engines(capture, now);
	if (capture->after_drain)
		capture->after_drain(capture->after_drain_data);
	if (capture->total)
		cpu_total_compare(capture->total);
	capture_pass_totals(capture, now);
}

void capture_finish(struct capture *capture)
{
	capture->may_drain_early = false;
	capture_drain(capture);
	if (remap_watch_read_last(capture->remaps))
		capture_drain(capture);
	remap_watch_finish(capture->remaps);
}

static gboolean on_readable(int descriptor, GIOCondition condition, void *capture)
{
	capture_drain(capture);
	return G_SOURCE_CONTINUE;
}

guint capture_watch(struct capture *capture, int descriptor)
{
	return g_unix_fd_add(descriptor, G_IO_IN, on_readable, capture);
}

uint64_t capture_settle(struct capture *capture)
{
	capture_count_loss(capture, LATE_RECORDS, "written late", capture->timeline->late_count);
	capture->timeline->late_count = 0;
	uint64_t watermark = capture->timeline->watermark;
	capture_pass_totals(capture, watermark);
	uint64_t settled =
		capture->accounting ? time_accounting_settle(capture->accounting) : watermark;
	if (capture->tasks)
		task_sampler_settle(capture->tasks, settled);
	if (capture->total)
		cpu_total_settle(capture->total);
	return MIN(watermark, settled);
}

struct stack *capture_build_stack(struct capture *capture, const struct thread_capture *thread)
{
	remap_watch_add(capture->remaps, thread->process, thread->time);
	return stack_build(&capture->stacks, thread);
}

void capture_take_running(struct capture *capture, const struct sample *sample)
{
	if (capture->accounting) {
		time_accounting_add_running(capture->accounting, sample);
		return;
	}
	cpu_usage_add_sample(sample->thread->process, sample->time, sample->weight);
	capture->sink->take_sample(capture->sink, sample);
}

void capture_take_kernel_code(struct capture *capture, const struct kernel_code *code)
{
	if (capture->accounting)
		time_accounting_release(capture->accounting, code);
	if (capture->sink->take_kernel_code)
		capture->sink->take_kernel_code(capture->sink, code);
}

void capture_count_loss(struct capture *capture, enum loss_unit unit, const char *cause,
			uint64_t count)
{
	if (unit == LOST_SAMPLES && capture->total)
		cpu_total_add_lost(capture->total, count);
	if (count)
		capture->sink->count_loss(capture->sink, unit, cause, count);
}
