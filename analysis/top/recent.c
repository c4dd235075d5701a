/* Samples are summed in slices, one for each watermark. They keep the stream's numbers until a
 * profile is asked for, so a name that comes late still reaches them. */
#include "analysis/top/recent.h"

#include "analysis/profile/merger.h"
#include "proto/sample_batch.h"

#define STATE_BITS 3

struct slice {
	/* Shared with the neighbours. The last slice that has it frees it. */
	struct segment *segment;
	uint64_t duration, lost_samples;
	/* A key is a thread and a stack, and a task's wait reason and a state. Its amount has the
	 * same number. */
	struct key_table keys;
	GArray *amounts;
};

struct recent {
	uint64_t length, watermark;
	struct frame_choice frames;
	/* Oldest first. The last is still being filled. */
	GQueue slices;
	/* That of all but the last. */
	uint64_t duration;
	GQueue notes;
	uint32_t mode;
	size_t register_count;
	bool is_paused;
	const char *fault;
};

static struct slice *open_slice(const struct recent *recent)
{
	return recent->slices.tail->data;
}

static void begin_slice(struct recent *recent, struct segment *segment)
{
	struct slice *slice = g_new0(struct slice, 1);
	slice->segment = segment;
	key_table_init(&slice->keys);
	slice->amounts = g_array_new(FALSE, TRUE, sizeof(struct amount));
	g_queue_push_tail(&recent->slices, slice);
}

static void drop_slice(struct recent *recent, GList *link)
{
	struct slice *slice = link->data;
	const struct slice *earlier = link->prev ? link->prev->data : NULL;
	const struct slice *later = link->next ? link->next->data : NULL;
	if ((!earlier || earlier->segment != slice->segment) &&
	    (!later || later->segment != slice->segment))
		segment_free(slice->segment);
	recent->duration -= slice->duration;
	key_table_clear(&slice->keys);
	g_array_unref(slice->amounts);
	g_free(slice);
	g_queue_delete_link(&recent->slices, link);
}

static void drop_all(struct recent *recent)
{
	while (recent->slices.head)
		drop_slice(recent, recent->slices.head);
}

struct recent *recent_new(uint64_t length, struct frame_choice frames)
{
	struct recent *recent = g_new0(struct recent, 1);
	recent->length = length;
	recent->frames = frames;
	begin_slice(recent, segment_new());
	return recent;
}

void recent_free(struct recent *recent)
{
	drop_all(recent);
	g_queue_clear_full(&recent->notes, g_free);
	g_free(recent);
}

static void start_anew(struct recent *recent, const Profd__V1__Header *header)
{
	drop_all(recent);
	begin_slice(recent, segment_new());
	recent->watermark = header->start_time;
	recent->mode = header->settings ? header->settings->mode : 0;
	recent->register_count = header->settings ? header->settings->n_register_names : 0;
}

static void start_segment(struct recent *recent)
{
	GList *last = recent->slices.tail;
	bool is_empty = !open_slice(recent)->keys.count && !open_slice(recent)->lost_samples;
	begin_slice(recent, segment_new());
	if (is_empty)
		drop_slice(recent, last);
}

/* A slice that a reset ended has no duration, and goes with the next that has one. */
static void expire(struct recent *recent)
{
	for (GList *link = recent->slices.head; link->next;) {
		uint64_t duration = ((struct slice *)link->data)->duration;
		if (recent->duration - duration < recent->length)
			return;
		link = link->next;
		while (duration && link->prev)
			drop_slice(recent, recent->slices.head);
	}
}

static void pass_time(struct recent *recent, uint64_t time)
{
	if (time <= recent->watermark)
		return;
	uint64_t passed = time - recent->watermark;
	recent->watermark = time;
	if (recent->is_paused)
		return;
	open_slice(recent)->duration = passed;
	recent->duration += passed;
	begin_slice(recent, open_slice(recent)->segment);
	expire(recent);
}

static const char *add_samples(struct recent *recent, const Profd__V1__SampleBatch *batch)
{
	struct slice *slice = open_slice(recent);
	struct sample_cursor cursor;
	if (!sample_cursor_start(&cursor, batch, recent->register_count))
		return "a packet's columns differ in length";
	while (!recent->is_paused && sample_cursor_step(&cursor)) {
		const struct stream_sample *sample = &cursor.sample;
		const char *fault = segment_check_sample(slice->segment, sample);
		if (fault)
			return fault;
		struct key key = { (uint64_t)sample->thread << 32 | sample->stack,
				   (sample->task_count ? sample->system_call << STATE_BITS : 0) |
					   MIN((uint32_t)sample->state, STATE_UNKNOWN) };
		uint32_t id = key_table_intern(&slice->keys, key, NULL);
		amount_add(ARRAY_ENTRY(slice->amounts, struct amount, id),
			   (struct amount){ sample->count, sample->weight });
	}
	return NULL;
}

static const char *add_packet(struct recent *recent, const Profd__V1__Packet *packet)
{
	switch (packet->kind_case) {
	case PROFD__V1__PACKET__KIND_HEADER:
		start_anew(recent, packet->header);
		break;
	case PROFD__V1__PACKET__KIND_DEFINITIONS:
		return segment_define(open_slice(recent)->segment, packet->definitions);
	case PROFD__V1__PACKET__KIND_NAMES:
		return segment_name(open_slice(recent)->segment, packet->names);
	case PROFD__V1__PACKET__KIND_SAMPLE_HITS:
		return add_samples(recent, packet->sample_hits);
	case PROFD__V1__PACKET__KIND_LOSS:
		if (packet->loss->unit == PROFD__V1__LOSS_UNIT__LOSS_UNIT_SAMPLES &&
		    !recent->is_paused)
			open_slice(recent)->lost_samples += packet->loss->count;
		break;
	case PROFD__V1__PACKET__KIND_NOTE:
		g_queue_push_tail(&recent->notes, g_strdup(packet->note->text));
		break;
	case PROFD__V1__PACKET__KIND_WATERMARK:
		pass_time(recent, packet->watermark->time);
		break;
	case PROFD__V1__PACKET__KIND_RESET:
		start_segment(recent);
		break;
	default:
		break;
	}
	return NULL;
}

void recent_add(const Profd__V1__Packet *packet, void *data)
{
	struct recent *recent = data;
	if (!recent->fault)
		recent->fault = add_packet(recent, packet);
}

void recent_pause(struct recent *recent, bool is_paused)
{
	recent->is_paused = is_paused;
}

char *recent_take_note(struct recent *recent)
{
	return g_queue_pop_head(&recent->notes);
}

const char *recent_fault(const struct recent *recent)
{
	return recent->fault;
}

static void merge_slice(const struct slice *slice, uint32_t tid, struct merger *merger)
{
	for (uint32_t id = 1; id <= slice->keys.count; id++) {
		struct key key = slice->keys.keys[id];
		struct stream_sample sample = { .thread = key.wide >> 32,
						.stack = (uint32_t)key.wide,
						.system_call = key.narrow >> STATE_BITS,
						.state = key.narrow & ((1 << STATE_BITS) - 1) };
		if (!tid || SEGMENT_ENTRY(slice->segment, thread, sample.thread)->tid == tid)
			merger_add(merger, &sample,
				   g_array_index(slice->amounts, struct amount, id));
	}
}

struct profile *recent_profile(const struct recent *recent, uint32_t tid)
{
	struct profile *profile = profile_new();
	profile->settings.mode = recent->mode;
	profile->duration = recent->duration;
	struct merger *merger = NULL;
	for (const GList *link = recent->slices.head; link->next; link = link->next) {
		const struct slice *slice = link->data, *next = link->next->data;
		merger = merger
				 ?: merger_new(profile, slice->segment, PROFILE_WHOLE,
					       recent->frames, NULL);
		merge_slice(slice, tid, merger);
		if (next->segment != slice->segment || !link->next->next)
			merger_finish(g_steal_pointer(&merger));
		if (slice->lost_samples)
			profile_add_loss(profile, PROFD__V1__LOSS_UNIT__LOSS_UNIT_SAMPLES, "",
					 slice->lost_samples);
	}
	namesakes_settle(profile);
	return profile;
}
