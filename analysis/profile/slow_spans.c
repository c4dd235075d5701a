/* Times are kept since 1970, so that a span may begin under an earlier header than its end. */
#include "analysis/profile/slow_spans.h"

#include "analysis/profile/marks.h"
#include "analysis/profile/open_marks.h"
#include "analysis/profile/order.h"
#include "base/clock.h"
#include "base/text/figures.h"
#include "proto/event_cursor.h"
#include "proto/sample_batch.h"

struct span_time {
	/* Both belong to the span. */
	uint64_t start, end;
};

struct open_span {
	uint64_t start;
	unsigned slot;
};

struct thread_spans {
	/* Its process's start time, and its tid. */
	struct key key;
	uint32_t exec_count;
	/* The time of its latest sample, or of the latest edge of its spans. */
	uint64_t last_seen;
	/* Of struct open_span, outermost first; and of struct span_time. */
	GArray *open, *slow;
};

struct slow_spans {
	char *name;
	uint64_t threshold;
	/* A set of struct thread_spans. */
	GHashTable *threads;
	/* From the recording's clock to the time since 1970. */
	__int128 shift;

	/* Only during the search. */
	struct segment *segment;
	size_t register_count;
	uint64_t longest;
};

static void thread_spans_free(void *data)
{
	struct thread_spans *thread = data;
	g_array_unref(thread->open);
	g_array_unref(thread->slow);
	g_free(thread);
}

struct slow_spans *slow_spans_new(const char *name, uint64_t threshold)
{
	struct slow_spans *spans = g_new(struct slow_spans, 1);
	*spans = (struct slow_spans){
		.name = g_strdup(name),
		.threshold = threshold,
		.threads = g_hash_table_new_full(key_hash, key_equal, thread_spans_free, NULL),
	};
	return spans;
}

void slow_spans_free(struct slow_spans *spans)
{
	g_hash_table_unref(spans->threads);
	g_free(spans->name);
	g_free(spans);
}

void slow_spans_set_clock(struct slow_spans *spans, const Profd__V1__Header *header)
{
	if (spans)
		spans->shift = (__int128)header->start_unix_time - header->start_time;
}

static uint64_t shifted(uint64_t time, __int128 shift)
{
	return CLAMP(time + shift, 0, UINT64_MAX - 1);
}

static struct key key_of(const struct segment *segment, uint32_t id)
{
	const struct segment_thread *thread = SEGMENT_ENTRY(segment, thread, id);
	return (struct key){ segment_process_of(segment, thread)->start_time, thread->tid };
}

static struct thread_spans *find_thread(const struct slow_spans *spans,
					const struct segment *segment, uint32_t id)
{
	struct key key = key_of(segment, id);
	return g_hash_table_lookup(spans->threads, &key);
}

static bool is_slow(struct slow_spans *spans, uint64_t length)
{
	spans->longest = MAX(spans->longest, length);
	return length > spans->threshold;
}

/* A request that is stuck has no end. It has lasted for as long as its thread was seen. */
static void close_open_spans(void *key, void *unused, void *spans)
{
	struct thread_spans *thread = key;
	if (!thread->open->len)
		return;
	uint64_t start = g_array_index(thread->open, struct open_span, 0).start;
	if (thread->last_seen > start && is_slow(spans, thread->last_seen - start))
		g_array_append_val(thread->slow, ((struct span_time){ start, thread->last_seen }));
	g_array_set_size(thread->open, 0);
}

/* Events were lost at *@time, perhaps with the ends of the spans that were open. */
static void doubt_open_spans(void *key, void *unused, void *time)
{
	GArray *open = ((struct thread_spans *)key)->open;
	while (open->len && g_array_index(open, struct open_span, 0).start < *(uint64_t *)time)
		g_array_remove_index(open, 0);
}

static void see_thread(struct slow_spans *spans, struct thread_spans *thread, uint32_t id,
		       uint64_t time)
{
	uint32_t exec_count =
		segment_process_of(spans->segment, SEGMENT_ENTRY(spans->segment, thread, id))
			->exec_count;
	if (exec_count > thread->exec_count)
		close_open_spans(thread, NULL, spans);
	thread->exec_count = MAX(thread->exec_count, exec_count);
	thread->last_seen = MAX(thread->last_seen, time);
}

static struct thread_spans *add_thread(struct slow_spans *spans, uint32_t id)
{
	struct thread_spans *thread = g_new(struct thread_spans, 1);
	*thread = (struct thread_spans){
		.key = key_of(spans->segment, id),
		.open = g_array_new(FALSE, FALSE, sizeof(struct open_span)),
		.slow = g_array_new(FALSE, FALSE, sizeof(struct span_time)),
	};
	g_hash_table_add(spans->threads, thread);
	return thread;
}

/* Drops the open spans from @slot inwards. Returns when that of @slot began, or else UINT64_MAX. */
static uint64_t leave_slot(GArray *open, unsigned slot)
{
	uint64_t start = UINT64_MAX;
	for (; open->len; g_array_set_size(open, open->len - 1)) {
		struct open_span last = g_array_index(open, struct open_span, open->len - 1);
		if (last.slot < slot)
			break;
		start = last.slot == slot ? last.start : start;
	}
	return start;
}

static void take_edge(struct slow_spans *spans, const struct stream_event *event, bool is_end)
{
	struct thread_spans *thread = find_thread(spans, spans->segment, event->thread)
					      ?: add_thread(spans, event->thread);
	uint64_t time = shifted(event->time, spans->shift);
	see_thread(spans, thread, event->thread, time);
	unsigned slot = span_slot(event->fields[1]);
	uint64_t begun = leave_slot(thread->open, slot);
	if (spans->name &&
	    !g_str_equal(spans->name, segment_string(spans->segment, event->fields[0])))
		return;
	if (!is_end) {
		g_array_append_val(thread->open, ((struct open_span){ time, slot }));
		return;
	}
	uint64_t length = MIN(event->fields[2], time), start = time - length;
	if (!is_slow(spans, length))
		return;
	/* The length is converted from cycles by itself, and may just miss the span's beginning. */
	if (begun < start && start - begun < length / 100 + 10 * MICROSECOND)
		start = begun;
	g_array_append_val(thread->slow, ((struct span_time){ start, time }));
}

enum edge { EDGE_NONE, EDGE_BEGIN, EDGE_END };

static bool take_events(struct slow_spans *spans, const Profd__V1__EventBatch *batch)
{
	const struct segment *segment = spans->segment;
	g_auto(event_cursor) cursor;
	if (event_cursor_start(&cursor, batch, segment_event_type(segment, 0),
			       segment->event_types->len))
		return false;
	g_autofree enum edge *edges = g_new(enum edge, batch->n_tables + 1);
	bool has_edges = false;
	for (size_t i = 0; i < batch->n_tables; i++) {
		const struct stream_event_type *type =
			segment_event_type(segment, batch->tables[i]->type);
		edges[i] = event_type_ends_span(type)	  ? EDGE_END
			   : event_type_begins_span(type) ? EDGE_BEGIN
							  : EDGE_NONE;
		has_edges |= edges[i] != EDGE_NONE;
	}
	while (has_edges && event_cursor_enter_run(&cursor)) {
		enum edge edge =
			edges[batch->n_table_indexes ? batch->table_indexes[cursor.next] : 0];
		event_cursor_step_in_run(&cursor);
		if (edge == EDGE_NONE)
			continue;
		if (cursor.event.thread >= segment->threads->len ||
		    cursor.event.fields[0] >= segment->strings->len)
			return false;
		take_edge(spans, &cursor.event, edge == EDGE_END);
	}
	return true;
}

static bool take_samples(struct slow_spans *spans, const Profd__V1__SampleBatch *batch)
{
	struct sample_cursor cursor;
	if (!sample_cursor_start(&cursor, batch, spans->register_count))
		return false;
	while (sample_cursor_step(&cursor)) {
		const struct stream_sample *sample = &cursor.sample;
		if (segment_check_sample(spans->segment, sample))
			return false;
		struct thread_spans *thread = find_thread(spans, spans->segment, sample->thread);
		if (thread)
			see_thread(spans, thread, sample->thread,
				   shifted(sample->time, spans->shift));
	}
	return true;
}

static void start_segment(struct slow_spans *spans)
{
	g_clear_pointer(&spans->segment, segment_free);
	spans->segment = segment_new();
}

/* False at damage. */
static bool take_packet(struct slow_spans *spans, const Profd__V1__Packet *packet)
{
	switch (packet->kind_case) {
	case PROFD__V1__PACKET__KIND_HEADER:
		g_hash_table_foreach(spans->threads, close_open_spans, spans);
		slow_spans_set_clock(spans, packet->header);
		spans->register_count =
			packet->header->settings ? packet->header->settings->n_register_names : 0;
		start_segment(spans);
		return true;
	case PROFD__V1__PACKET__KIND_RESET:
		start_segment(spans);
		return true;
	case PROFD__V1__PACKET__KIND_DEFINITIONS:
		return !segment_define(spans->segment, packet->definitions);
	case PROFD__V1__PACKET__KIND_SAMPLE_HITS:
		return take_samples(spans, packet->sample_hits);
	case PROFD__V1__PACKET__KIND_EVENTS:
		return take_events(spans, packet->events);
	case PROFD__V1__PACKET__KIND_LOSS:
		if (packet->loss->unit == PROFD__V1__LOSS_UNIT__LOSS_UNIT_EVENTS)
			g_hash_table_foreach(
				spans->threads, doubt_open_spans,
				&(uint64_t){ shifted(packet->loss->time, spans->shift) });
		return true;
	default:
		return true;
	}
}

static int compare_starts(const void *left, const void *right)
{
	const struct span_time *a = left, *b = right;
	return COMPARE(a->start, b->start);
}

/* So that a sample in nested spans counts once. */
static void join_overlaps(void *key, void *unused, void *data)
{
	GArray *slow = ((struct thread_spans *)key)->slow;
	g_array_sort(slow, compare_starts);
	struct span_time *times = (struct span_time *)slow->data;
	guint count = 0;
	for (guint i = 0; i < slow->len; i++)
		if (count && times[i].start <= times[count - 1].end)
			times[count - 1].end = MAX(times[count - 1].end, times[i].end);
		else
			times[count++] = times[i];
	g_array_set_size(slow, count);
}

gboolean slow_spans_find(struct slow_spans *spans, struct stream_reader *reader, uint64_t *longest,
			 GError **error)
{
	if (!stream_reader_allow_rewind(reader, error))
		return FALSE;
	g_hash_table_remove_all(spans->threads);
	spans->longest = *longest;
	for (const Profd__V1__Packet *packet;
	     (packet = stream_reader_next(reader, NULL)) && take_packet(spans, packet);)
		continue;
	g_clear_pointer(&spans->segment, segment_free);
	g_hash_table_foreach(spans->threads, close_open_spans, spans);
	g_hash_table_foreach(spans->threads, join_overlaps, NULL);
	*longest = spans->longest;
	return stream_reader_rewind(reader, error);
}

gboolean slow_spans_check(const struct slow_spans *spans, uint64_t longest, const char *files,
			  GError **error)
{
	if (longest > spans->threshold)
		return TRUE;
	if (longest)
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
			    "no span in %s is slower than %s.\n"
			    "The slowest took %s; give --slower-than less than that.",
			    files, figure_time(spans->threshold).text, figure_time(longest).text);
	else if (spans->name)
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
			    "%s holds no span named \"%s\".\n`profd report` lists its spans.",
			    files, spans->name);
	else
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
			    "%s holds no spans, so --slower-than has nothing to choose.\n"
			    "Mark requests with profd_span_begin() and profd_span_end(), or give "
			    "--from and --to the times of a long wait in `profd report`.",
			    files);
	return FALSE;
}

/* Points @parts at the slow spans of @thread that end at or after @time. */
static void seek(struct slow_parts *parts, const struct segment *segment, uint32_t thread,
		 uint64_t time)
{
	const struct thread_spans *found = find_thread(parts->spans, segment, thread);
	if (!found || !found->slow->len)
		return;
	time = shifted(time, parts->spans->shift);
	parts->next = (const struct span_time *)found->slow->data;
	parts->end = parts->next + found->slow->len;
	for (const struct span_time *high = parts->end; parts->next < high;) {
		const struct span_time *probe = parts->next + (high - parts->next) / 2;
		if (probe->end < time)
			parts->next = probe + 1;
		else
			high = probe;
	}
}

static bool next_begins_by(const struct slow_parts *parts, uint64_t time)
{
	return parts->next != parts->end &&
	       parts->next->start <= shifted(time, parts->spans->shift);
}

bool slow_spans_hold(const struct slow_spans *spans, const struct segment *segment, uint32_t thread,
		     uint64_t time)
{
	if (!spans)
		return true;
	struct slow_parts parts = { .spans = spans };
	seek(&parts, segment, thread, time);
	return next_begins_by(&parts, time);
}

struct slow_parts slow_parts_of(const struct slow_spans *spans, const struct segment *segment,
				const struct stream_sample *sample)
{
	struct slow_parts parts = { .spans = spans, .whole = sample };
	/* A weight may have been scaled up, and then seems to reach back past its wait's start. */
	uint64_t reach = sample->count > 1 ? MIN(sample->weight, sample->time) : 0;
	if (spans)
		seek(&parts, segment, sample->thread,
		     MAX(sample->time - reach, MIN(sample->wait_start, sample->time)));
	return parts;
}

bool slow_parts_step(struct slow_parts *parts)
{
	if (!parts->spans) {
		if (parts->whole)
			parts->part = *parts->whole;
		return g_steal_pointer(&parts->whole) != NULL;
	}
	while (next_begins_by(parts, parts->whole->time)) {
		const struct span_time *span = parts->next++;
		struct time_window window = { shifted(span->start, -parts->spans->shift),
					      shifted(span->end, -parts->spans->shift) + 1 };
		parts->part = *parts->whole;
		if (time_window_clip(window, &parts->part))
			return true;
	}
	return false;
}
