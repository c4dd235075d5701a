/* Owns the shared parts of a recording and drives the timeline. */
#include "collectors/capture.h"

#include <glib-unix.h>
#include <linux/perf_event.h>

#include "base/clock.h"
#include "collectors/kernel_settings.h"
#include "collectors/remap_watch.h"
#include "collectors/time_accounting.h"
#include "stacks/runtimes/jit/store.h"

struct capture *capture_new(const struct sampling_options *options,
			    const char *const *symbol_folders, struct sink *sink)
{
	struct capture *capture = g_new0(struct capture, 1);
	capture->options = options;
	capture->sink = sink;
	capture->timeline = timeline_new();
	capture->images = image_store_new(symbol_folders);
	capture->rules = rule_store_new();
	capture->processes = process_table_new(&options->scope, capture->images);
	capture->jit = jit_store_new(capture);
	capture->remaps = remap_watch_new(capture);
	capture->deepest_kernel_stack =
		kernel_setting("kernel/perf_event_max_stack", PERF_MAX_STACK_DEPTH);
	capture->frames = g_new(struct frame, options->max_depth);
	return capture;
}

void capture_free(struct capture *capture)
{
	g_clear_pointer(&capture->accounting, time_accounting_free);
	g_clear_pointer(&capture->total, cpu_total_free);
	g_free(capture->frames);
	remap_watch_free(capture->remaps);
	jit_store_free(capture->jit);
	process_table_free(capture->processes);
	rule_store_free(capture->rules);
	image_store_free(capture->images);
	timeline_free(capture->timeline);
	g_free(capture);
}

void capture_check_total(struct capture *capture, struct cpu_total_options options)
{
	capture->total =
		cpu_total_new(&options, capture->options, capture->processes, capture->sink);
}

static void note_frame_pointers(struct capture *capture)
{
	capture->has_noted_frame_pointers = true;
	capture_note(capture,
		     "callers are uncertain: by frame pointers alone, a function that keeps "
		     "none hides its caller, even in a whole stack.\n"
		     "Leave out `--unwind fp`.");
}

void capture_drain(struct capture *capture)
{
	if (capture->options->frame_pointers_only && !capture->has_noted_frame_pointers)
		note_frame_pointers(capture);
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
	jit_store_tick(capture->jit, now);
	if (capture->after_drain)
		capture->after_drain(capture->after_drain_data);
	if (capture->total)
		cpu_total_compare(capture->total);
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
	capture_count_loss(capture, LATE_RECORDS, "written late",
			   timeline_take_late_count(capture->timeline));
	uint64_t watermark = timeline_watermark(capture->timeline);
	uint64_t settled =
		capture->accounting ? time_accounting_settle(capture->accounting) : watermark;
	if (capture->total)
		cpu_total_settle(capture->total);
	return MIN(watermark, settled);
}

void capture_take_running(struct capture *capture, const struct sample *sample)
{
	if (capture->accounting)
		time_accounting_add_running(capture->accounting, sample);
	else
		capture->sink->take_sample(capture->sink, sample);
}

void capture_note(struct capture *capture, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	capture->sink->take_note(capture->sink, text);
}

void capture_count_loss(struct capture *capture, enum loss_unit unit, const char *cause,
			uint64_t count)
{
	if (unit == LOST_SAMPLES && capture->total)
		cpu_total_add_lost(capture->total, count);
	if (count)
		capture->sink->count_loss(capture->sink, unit, cause, count);
}
