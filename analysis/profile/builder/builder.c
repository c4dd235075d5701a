/* Follows a stream's packets: keeps the segment, and tallies samples until it ends. */
#include "analysis/profile/builder/builder.h"

#include "analysis/profile/activity.h"
#include "analysis/profile/builder/blame_follower.h"
#include "analysis/profile/builder/event_follower.h"
#include "analysis/profile/builder/hit_follower.h"
#include "analysis/profile/builder/wait_follower.h"
#include "analysis/profile/held_packets.h"
#include "analysis/profile/open_marks.h"
#include "analysis/profile/row_views.h"
#include "analysis/profile/slow_spans.h"
#include "proto/sample_batch.h"

#define DEFAULT_PERIOD 1000000

struct builder {
	/* Its window is that of the recording that is being read. */
	struct event_scene scene;
	size_t register_count;
	/* The time up to which the profile's duration counts this recording. */
	uint64_t counted_until;
	/* Turns its times into those since 1970. */
	uint64_t unix_shift;

	struct blob_table processes;
	struct tallies samples;
	struct event_follower *events;
	struct hit_follower *hits;
	struct wait_follower *waits;
	struct blame_follower *blame;
	struct sample_totals totals;
};

static struct segment *new_segment(enum profile_detail detail)
{
	struct segment *segment = segment_new();
	segment->keeps_commands = detail != PROFILE_BRIEF;
	return segment;
}

/* A profile that an earlier builder has given a kernel event keeps that. */
static void choose_metric(struct profile *profile, const struct filter *filter)
{
	if (profile->hits)
		return;
	profile_set_metric(profile, filter->metric);
	if (filter->hits)
		profile_set_hit_metric(profile,
				       hit_metric_new(filter->hits->event, filter->hits->measure));
}

struct builder *builder_new(struct profile *profile, const struct filter *filter,
			    enum profile_detail detail)
{
	struct builder *builder = g_new(struct builder, 1);
	*builder = (struct builder){
		.scene = { .profile = profile,
			   .filter = filter,
			   .detail = detail,
			   .segment = new_segment(detail),
			   .open_marks = open_marks_new(),
			   .processes = &builder->processes },
	};
	blob_table_init(&builder->processes);
	choose_metric(profile, filter);
	tallies_init(&builder->samples, profile);
	if (detail != PROFILE_BRIEF && metric_is_samples(profile->metric) && !profile->activity)
		profile->activity = activity_new();
	builder->events = event_follower_new(&builder->scene);
	builder->hits = hit_follower_new(&builder->scene);
	builder->waits = wait_follower_new(&builder->scene);
	builder->blame = blame_follower_new(&builder->scene);
	return builder;
}

void builder_free(struct builder *builder)
{
	event_follower_free(builder->events);
	hit_follower_free(builder->hits);
	wait_follower_free(builder->waits);
	blame_follower_free(builder->blame);
	open_marks_free(builder->scene.open_marks);
	blob_table_clear(&builder->processes);
	tallies_clear(&builder->samples);
	segment_free(builder->scene.segment);
	g_free(builder);
}

static void settle_segment(struct builder *builder)
{
	g_autoptr(GPtrArray) places = wait_follower_places(builder->waits);
	struct activity *activity = builder->scene.profile->activity;
	if (activity)
		activity_add_places(activity, places);
	tallies_settle(&builder->samples, &builder->scene, places);
	wait_follower_restart(builder->waits);
	if (activity)
		activity_settle(activity);
	event_follower_settle(builder->events);
	hit_follower_settle(builder->hits);
}

void builder_settle(struct builder *builder)
{
	blame_follower_finish(builder->blame);
	settle_segment(builder);
	hit_follower_finish(builder->hits);
	open_marks_finish(&builder->scene, builder->counted_until);
	wait_follower_finish(builder->waits, builder->counted_until);
	builder->scene.profile->view = builder->scene.filter->frames.view;
	if (profile_has_views(builder->scene.profile))
		profile_complete_views(builder->scene.profile);
	for (size_t i = 0; i < builder->scene.profile->part_count; i++)
		namesakes_settle(profile_part(builder->scene.profile, i));
	namesakes_settle(builder->scene.profile);
}

static void start_segment(struct builder *builder)
{
	settle_segment(builder);
	blame_follower_end_segment(builder->blame);
	const char *kernel_release = builder->scene.segment->kernel_release;
	segment_free(builder->scene.segment);
	builder->scene.segment = new_segment(builder->scene.detail);
	builder->scene.segment->kernel_release = kernel_release;
	event_follower_restart(builder->events);
	blame_follower_restart(builder->blame);
}

static void keep_settings(struct profile *profile, const Profd__V1__Header *header,
			  const Profd__V1__Settings *settings)
{
	profile->settings = (struct profile_settings){
		.collector = profile_intern_string(profile, settings->collector),
		.target = profile_intern_string(profile, settings->target),
		.host = profile_intern_string(profile, header->host),
		.architecture = profile_intern_string(profile, header->architecture),
		.kernel_release = profile_intern_string(profile, header->kernel_release),
		.profd_version = profile_intern_string(profile, header->profd_version),
		.mode = settings->mode,
		.frequency = settings->frequency,
		.has_tasks = settings->tasks,
		.period = profile->metric->events
				  ? 1
				  : MIN(settings->period ?: DEFAULT_PERIOD, PROFILE_MAX_SUM),
		.start_time = header->start_time,
		.start_unix_time = header->start_unix_time,
	};
}

static void start_sample_times(struct builder *builder, const Profd__V1__Header *header)
{
	struct profile *profile = builder->scene.profile;
	if (builder->scene.filter->times_events && profile->metric->events)
		builder->scene.detail = PROFILE_TIMED;
	bool is_timed = builder->scene.detail == PROFILE_TIMED;
	for (size_t i = 0; i < profile->part_count; i++) {
		struct sample_times *times = &profile_part(profile, i)->sample_times;
		sample_times_begin(times, header, profile->settings.start_unix_time);
		if (is_timed)
			sample_times_keep(times);
	}
	if (!is_timed)
		return;
	int64_t start = sample_times_time(&profile->sample_times, builder->counted_until);
	g_array_append_val(profile->sample_times.stretches, ((struct stretch){ start, start }));
}

static void choose_window(struct builder *builder, const Profd__V1__Header *header)
{
	struct profile *profile = builder->scene.profile;
	const struct filter *filter = builder->scene.filter;
	uint64_t origin = profile->settings.start_unix_time;
	builder->unix_shift = header->start_unix_time - header->start_time;
	builder->scene.window = filter_window(filter, header, origin);
	struct time_window window = filter_unix_window(filter, origin);
	profile->from_unix_time = filter->from_clock ? window.start : 0;
	profile->to_unix_time = filter->to_clock ? window.end : 0;
	if (builder->scene.window.start && !filter->from_clock && header->start_unix_time < origin)
		profile_add_note(profile, "--from and --to count from the first file's start, and "
					  "leave out what another recorded before it; name the "
					  "earliest file first");
}

static const char *start_recording(struct builder *builder, const Profd__V1__Header *header)
{
	static const Profd__V1__Settings no_settings = PROFD__V1__SETTINGS__INIT;
	const Profd__V1__Settings *settings = header->settings ?: &no_settings;
	struct profile *profile = builder->scene.profile;
	open_marks_finish(&builder->scene, builder->counted_until);
	blame_follower_finish(builder->blame);
	start_segment(builder);
	hit_follower_finish(builder->hits);
	const char *fault = hit_follower_add_parts(builder->hits, settings);
	if (fault)
		return fault;
	builder->scene.segment->kernel_release =
		profile_string(profile, profile_intern_string(profile, header->kernel_release));
	if (profile->recording_count++ == 0)
		keep_settings(profile, header, settings);
	else if ((uint32_t)settings->mode != profile->settings.mode)
		profile_add_note(profile, "these recordings were made in different modes, so their "
					  "times do not measure the same thing");
	for (size_t i = 0; !profile->hits && i < settings->n_event_groups; i++)
		if (g_strcmp0(settings->event_groups[i], profile->metric->events) == 0) {
			profile->asking_count++;
			break;
		}
	choose_window(builder, header);
	builder->register_count = settings->n_register_names;
	builder->counted_until = MAX(header->start_time, builder->scene.window.start);
	start_sample_times(builder, header);
	wait_follower_begin(builder->waits, builder->counted_until, settings->period);
	hit_follower_begin(builder->hits, settings, header->start_time);
	blame_follower_begin(builder->blame, settings);
	slow_spans_set_clock(builder->scene.filter->slow_spans, header);
	return NULL;
}

static void pass_time(struct builder *builder, uint64_t time)
{
	time = MIN(time, builder->scene.window.end);
	if (time <= builder->counted_until)
		return;
	uint64_t *duration = &builder->scene.profile->duration;
	*duration += MIN(time - builder->counted_until, PROFILE_MAX_SUM - *duration);
	builder->counted_until = time;
	const struct sample_times *sample_times = &builder->scene.profile->sample_times;
	if (sample_times->stretches)
		g_array_index(sample_times->stretches, struct stretch,
			      sample_times->stretches->len - 1)
			.end = sample_times_time(sample_times, time);
}

static void tally_sample(struct builder *builder, const struct stream_sample *sample)
{
	const struct event_scene *scene = &builder->scene;
	struct slow_parts parts = slow_parts_of(scene->filter->slow_spans, scene->segment, sample);
	while (slow_parts_step(&parts)) {
		blame_follower_count(builder->blame, &parts.part);
		if (!metric_is_samples(scene->profile->metric))
			continue;
		struct tally_place place = tallies_add(&builder->samples, &parts.part);
		wait_follower_add(builder->waits, &parts.part, place);
		if (scene->profile->activity)
			activity_add(scene->profile->activity, place, &parts.part,
				     builder->unix_shift);
	}
}

static const char *add_samples(struct builder *builder, const Profd__V1__SampleBatch *batch)
{
	struct profile *profile = builder->scene.profile;
	struct sample_cursor cursor;
	if (!sample_cursor_start(&cursor, batch, builder->register_count))
		return "a packet's columns differ in length";
	while (sample_cursor_step(&cursor)) {
		struct stream_sample sample = cursor.sample;
		const char *fault = segment_check_sample(builder->scene.segment, &sample)
					    ?: blame_follower_see(builder->blame, &sample);
		if (fault)
			return fault;
		pass_time(builder, sample.time);
		if (metric_is_samples(profile->metric) &&
		    !profile_record(profile, (struct amount){ sample.count, sample.weight }))
			return "its samples add up to more than the limit of 292 years";
		builder->totals.samples += sample.count;
		if (SEGMENT_ENTRY(builder->scene.segment, stack, sample.stack)->is_truncated)
			builder->totals.truncated_samples += sample.count;
		if (time_window_clip(builder->scene.window, &sample))
			tally_sample(builder, &sample);
	}
	return NULL;
}

const char *builder_add(struct builder *builder, const Profd__V1__Packet *packet)
{
	switch (packet->kind_case) {
	case PROFD__V1__PACKET__KIND_HEADER:
		return start_recording(builder, packet->header);
	case PROFD__V1__PACKET__KIND_DEFINITIONS:
		return segment_define(builder->scene.segment, packet->definitions)
			       ?: blame_follower_add(builder->blame, packet);
	case PROFD__V1__PACKET__KIND_SAMPLE_HITS:
		return add_samples(builder, packet->sample_hits);
	case PROFD__V1__PACKET__KIND_EVENTS:
		return event_follower_add(builder->events, packet->events);
	case PROFD__V1__PACKET__KIND_KERNEL_HITS:
		pass_time(builder, packet->kernel_hits->end_time);
		return hit_follower_add(builder->hits, packet->kernel_hits);
	case PROFD__V1__PACKET__KIND_NAMES:
		return segment_name(builder->scene.segment, packet->names)
			       ?: blame_follower_add(builder->blame, packet);
	case PROFD__V1__PACKET__KIND_WAKES:
		return blame_follower_add(builder->blame, packet);
	case PROFD__V1__PACKET__KIND_WATERMARK:
		pass_time(builder, packet->watermark->time);
		break;
	case PROFD__V1__PACKET__KIND_LOSS:
		profile_add_loss(builder->scene.profile, packet->loss->unit, packet->loss->cause,
				 packet->loss->count);
		if (packet->loss->unit == PROFD__V1__LOSS_UNIT__LOSS_UNIT_EVENTS)
			open_marks_doubt(&builder->scene, packet->loss->time);
		break;
	case PROFD__V1__PACKET__KIND_NOTE:
		profile_add_note(builder->scene.profile, packet->note->text);
		break;
	case PROFD__V1__PACKET__KIND_RESET:
		start_segment(builder);
		break;
	case PROFD__V1__PACKET__KIND_END:
		pass_time(builder, packet->end->time);
		break;
	default:
		break;
	}
	return NULL;
}

/* With --thread or --program, events wait for their segment's end, when threads have their last
 * names. */
struct reading {
	struct builder *builder;
	struct stream_reader *reader;
	struct held_packets *held;
	const char *fault;
};

static void add_unless_damaged(const Profd__V1__Packet *packet, void *data)
{
	struct reading *reading = data;
	reading->fault = reading->fault ?: builder_add(reading->builder, packet);
}

/* @packet is NULL at the end. */
static gboolean read_packet(struct reading *reading, const Profd__V1__Packet *packet,
			    GError **error)
{
	Profd__V1__Packet__KindCase kind =
		packet ? packet->kind_case : PROFD__V1__PACKET__KIND_RESET;
	if (filter_needs_last_names(reading->builder->scene.filter) &&
	    (kind == PROFD__V1__PACKET__KIND_EVENTS || kind == PROFD__V1__PACKET__KIND_LOSS))
		return held_packets_add(reading->held, packet, error);
	if ((kind == PROFD__V1__PACKET__KIND_HEADER || kind == PROFD__V1__PACKET__KIND_RESET) &&
	    !held_packets_release(reading->held, add_unless_damaged, reading, error))
		return FALSE;
	if (packet)
		add_unless_damaged(packet, reading);
	if (reading->fault)
		stream_reader_blame(reading->reader, reading->fault, error);
	return !reading->fault;
}

gboolean builder_read(struct builder *builder, struct stream_reader *reader, GError **error)
{
	g_autoptr(held_packets) held = held_packets_new();
	struct reading reading = { .builder = builder, .reader = reader, .held = held };
	GError *failure = NULL;
	const Profd__V1__Packet *packet;
	do
		packet = stream_reader_next(reader, &failure);
	while (!failure && read_packet(&reading, packet, &failure) && packet);
	if (failure) {
		g_propagate_error(error, failure);
		return FALSE;
	}
	builder->scene.profile->was_cut |= stream_reader_was_cut(reader);
	builder_settle(builder);
	return TRUE;
}

struct segment *builder_segment(struct builder *builder)
{
	return builder->scene.segment;
}

struct sample_totals builder_totals(const struct builder *builder)
{
	return builder->totals;
}
