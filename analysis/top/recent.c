/* Samples are summed in slices, one for each watermark. They keep the stream's numbers until a
 * profile is asked for, so a name that comes late still reaches them. */
#include "analysis/top/recent.h"

#include "analysis/profile/builder/hit_fitting.h"
#include "analysis/profile/merger.h"
#include "proto/hit_batch.h"

#define STATE_BITS 3

struct slice {
	/* Shared with the neighbours. The last slice that has it frees it. */
	struct segment *segment;
	uint64_t duration, lost_samples;
	/* Of a kernel event: the sum of its counts. */
	uint64_t counted, time_enabled, time_running;
	/* The same of its hits, as in a struct hit_balance. */
	uint64_t weights, estimates;
	double variance;
	/* A key is a thread and a stack, and a task's wait reason and a state. Its amount has the
	 * same number, and for hits so has the part of its weight that is an estimate. */
	struct key_table keys;
	GArray *amounts, *key_estimates;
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
	/* NULL for the timer's samples. */
	struct hit_metric *hits;
	struct hit_choice choice;
	size_t register_count, kernel_event_count;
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
	slice->key_estimates = g_array_new(FALSE, TRUE, sizeof(uint64_t));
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
	g_array_unref(slice->key_estimates);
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

void recent_choose_metric(struct recent *recent, const char *name)
{
	recent->hits = hit_metric_parse(name);
}

void recent_free(struct recent *recent)
{
	g_clear_pointer(&recent->hits, hit_metric_free);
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
	recent->kernel_event_count = header->settings ? header->settings->n_kernel_events : 0;
	if (!recent->hits || !header->settings)
		return;
	uint32_t source = hit_metric_choose(recent->hits, header->settings).source;
	if (source)
		hit_metric_adopt(recent->hits, header->settings->kernel_events[source - 1]);
	recent->choice = hit_metric_choose(recent->hits, header->settings);
}

static void start_segment(struct recent *recent)
{
	GList *last = recent->slices.tail;
	const struct slice *slice = open_slice(recent);
	bool is_empty = !slice->keys.count && !slice->lost_samples && !slice->counted;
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

/* Returns the key's number. */
static uint32_t add_to_slice(struct slice *slice, const struct stream_sample *sample,
			     struct amount amount)
{
	struct key key = { (uint64_t)sample->thread << 32 | sample->stack,
			   (sample->task_count ? sample->system_call << STATE_BITS : 0) |
				   MIN((uint32_t)sample->state, STATE_UNKNOWN) };
	uint32_t id = key_table_intern(&slice->keys, key, NULL);
	amount_add(ARRAY_ENTRY(slice->amounts, struct amount, id), amount);
	return id;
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
		add_to_slice(slice, sample, (struct amount){ sample->count, sample->weight });
	}
	return NULL;
}

static bool is_chosen(const struct recent *recent, uint32_t source, uint32_t call)
{
	return source == recent->choice.source &&
	       hit_choice_has_call(recent->choice,
				   segment_string(open_slice(recent)->segment, call));
}

static const char *add_hits(struct recent *recent, const Profd__V1__HitBatch *batch)
{
	struct slice *slice = open_slice(recent);
	const char *fault = segment_check_hits(slice->segment, batch, recent->kernel_event_count);
	if (fault || recent->is_paused)
		return fault;
	struct sample_cursor cursor;
	hit_cursor_start(&cursor, batch);
	while (sample_cursor_step(&cursor)) {
		const struct stream_sample *hit = &cursor.sample;
		uint64_t own = hit_metric_pick(recent->hits, 1, hit->duration, hit->bytes);
		if (!own || !hit->weight || !is_chosen(recent, hit->kernel_event, hit->system_call))
			continue;
		uint64_t weight = own * hit->weight, estimate = weight - own;
		uint32_t id = add_to_slice(slice, hit, (struct amount){ 1, weight });
		*ARRAY_ENTRY(slice->key_estimates, uint64_t, id) += estimate;
		slice->weights += weight;
		slice->estimates += estimate;
		slice->variance += (double)weight * (double)estimate;
	}
	for (size_t i = 0; i < batch->n_counts; i++) {
		const Profd__V1__KernelCount *count = batch->counts[i];
		if (!is_chosen(recent, count->kernel_event, count->system_call))
			continue;
		slice->counted +=
			hit_metric_pick(recent->hits, count->count, count->duration, count->bytes);
		slice->time_enabled += count->time_enabled;
		slice->time_running += count->time_running;
	}
	return NULL;
}

static Profd__V1__LossUnit loss_unit(const struct recent *recent)
{
	return recent->hits ? PROFD__V1__LOSS_UNIT__LOSS_UNIT_KERNEL_HITS
			    : PROFD__V1__LOSS_UNIT__LOSS_UNIT_SAMPLES;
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
		return recent->hits ? NULL : add_samples(recent, packet->sample_hits);
	case PROFD__V1__PACKET__KIND_KERNEL_HITS:
		return recent->hits ? add_hits(recent, packet->kernel_hits) : NULL;
	case PROFD__V1__PACKET__KIND_LOSS:
		if (packet->loss->unit == loss_unit(recent) && !recent->is_paused)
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

static void merge_slice(const struct slice *slice, uint32_t tid, struct hit_balance *balance,
			struct merger *merger)
{
	for (uint32_t id = 1; id <= slice->keys.count; id++) {
		struct key key = slice->keys.keys[id];
		struct stream_sample sample = { .thread = key.wide >> 32,
						.stack = (uint32_t)key.wide,
						.system_call = key.narrow >> STATE_BITS,
						.state = key.narrow & ((1 << STATE_BITS) - 1) };
		struct amount amount = g_array_index(slice->amounts, struct amount, id);
		if (balance->change)
			amount.weight += hit_balance_take_change(
				balance, g_array_index(slice->key_estimates, uint64_t, id));
		if (!tid || SEGMENT_ENTRY(slice->segment, thread, sample.thread)->tid == tid)
			merger_add(merger, &sample, amount);
	}
}

/* Returns what fits the window's hits to its count. A greater lack gets no row, since the last hits
 * are still on their way when the count is read. */
static struct hit_balance describe_hits(const struct recent *recent, uint32_t tid,
					struct profile *profile)
{
	struct hit_balance balance = { 0 };
	struct hit_metric *metric = hit_metric_new(recent->hits->event, recent->hits->measure);
	metric->metric.unit = recent->hits->metric.unit;
	profile_set_hit_metric(profile, metric);
	for (const GList *link = recent->slices.head; link->next; link = link->next) {
		const struct slice *slice = link->data;
		balance.count += slice->counted;
		balance.weights += slice->weights;
		balance.estimates += slice->estimates;
		balance.variance += slice->variance;
		metric->time_enabled += slice->time_enabled;
		metric->time_running += slice->time_running;
	}
	profile->recorded.weight = tid ? 0 : balance.count;
	metric->is_sampled = balance.estimates > 0;
	if (balance.count &&
	    MAX(balance.count, MAX(balance.weights, balance.estimates)) <= PROFILE_MAX_SUM)
		hit_balance_judge(&balance, false);
	return balance;
}

struct profile *recent_profile(const struct recent *recent, uint32_t tid)
{
	struct profile *profile = profile_new();
	profile->settings.mode = recent->mode;
	profile->duration = recent->duration;
	struct hit_balance balance = { 0 };
	if (recent->hits)
		balance = describe_hits(recent, tid, profile);
	struct merger *merger = NULL;
	for (const GList *link = recent->slices.head; link->next; link = link->next) {
		const struct slice *slice = link->data, *next = link->next->data;
		merger = merger
				 ?: merger_new(profile, slice->segment, PROFILE_WHOLE,
					       recent->frames, NULL);
		merge_slice(slice, tid, &balance, merger);
		if (next->segment != slice->segment || !link->next->next)
			merger_finish(g_steal_pointer(&merger));
		if (slice->lost_samples)
			profile_add_loss(profile, loss_unit(recent), "", slice->lost_samples);
	}
	namesakes_settle(profile);
	return profile;
}
