/* Moves a segment's samples to the present wall clock, and chooses among them. */
#include "daemon/service/history/extract.h"

#include <errno.h>
#include <fcntl.h>

#include "analysis/profile/filter.h"
#include "analysis/profile/note_choice.h"
#include "base/clock.h"
#include "base/text/figures.h"
#include "daemon/service/history/chosen_samples.h"
#include "daemon/service/history/query_choice.h"
#include "daemon/service/history/segment_folder.h"
#include "proto/sample_batch.h"
#include "proto/stream_format.h"
#include "proto/stream_reader.h"
#include "proto/wake_batch.h"

/* While one worker relieves another, both write. */
#define LONGEST_OVERLAP (2 * SECOND)
/* Ending one segment and beginning the next takes less. */
#define SHORTEST_GAP (100 * MILLISECOND)
/* A growing history is never further behind. */
#define LONGEST_UNFLUSHED SECOND
#define OTHER_MODE                                                                               \
	"the history changed its mode in this time, and only the later mode is given.\nAsk for " \
	"the earlier one with --until."

struct extraction {
	const Profd__V1__Query *query;
	struct query_choice choice;
	packet_handler *handler;
	void *data;

	struct stream_writer *stream;
	bool has_begun;
	/* Those of the query's last segment. Times of another mode do not add up with its own. */
	Profd__V1__Mode mode;
	uint64_t period;
	bool has_other_mode;
	/* What the segments cover of the query's time. */
	uint64_t start, end;
	GPtrArray *notes;
	/* A set of further notes, which are given only if the excerpt has their files. */
	GHashTable *file_notes;
	struct note_choice *note_choice;
	/* The first note on a segment that could not be read, or NULL. */
	const char *trouble;
	/* The last time that any segment so far has reached, or 0; and the times between segments.
	 */
	wall_time reach;
	uint64_t gap_count, gap_time;

	/* Of the segment that is being read. */
	wall_time shift;
	Profd__V1__Header *header;
	struct segment *segment;
	struct chosen_samples chosen;
	/* Up to this time an earlier worker has counted the threads' time too. */
	uint64_t overlap_end;
	/* It begins after the query's time, and is read only to learn who ended its waits. */
	bool is_later;
};

/* The writer's header is of this moment; the samples' is of theirs. */
static void pass_on(const Profd__V1__Packet *packet, void *data)
{
	struct extraction *extraction = data;
	note_choice_follow(extraction->note_choice, packet);
	if (packet->kind_case != PROFD__V1__PACKET__KIND_HEADER) {
		extraction->handler(packet, extraction->data);
		return;
	}
	Profd__V1__Header header = *extraction->header;
	header.clock = "CLOCK_REALTIME";
	header.start_time = header.start_unix_time = extraction->start;
	header.settings = packet->header->settings;
	extraction->handler(STREAM_PACKET(HEADER, header, &header), extraction->data);
}

static void begin(struct extraction *extraction)
{
	const Profd__V1__Settings *recorded = extraction->header->settings;
	g_autoptr(GString) target = g_string_new("the history of ");
	const Profd__V1__Query *query = extraction->query;
	for (size_t i = 0; i < query->n_pids; i++)
		g_string_append_printf(target, "pid %u, ", query->pids[i]);
	for (guint i = 0; i < extraction->choice.units->len; i++)
		g_string_append_printf(target, "%s, ", (char *)extraction->choice.units->pdata[i]);
	if (g_str_has_suffix(target->str, ", "))
		g_string_truncate(target, target->len - 2);
	else
		g_string_append(target,
				*extraction->choice.owner ? "your processes" : recorded->target);
	struct stream_settings settings = { .collector = recorded->collector,
					    .mode = recorded->mode,
					    .frequency = recorded->frequency,
					    .max_depth = recorded->max_depth,
					    .unwind = recorded->unwind,
					    .target = target->str };
	stream_begin(extraction->stream, &settings, extraction->start);
	extraction->has_begun = true;
}

/* Names come after their samples, so these are written when no more can come. */
static void finish_segment(struct extraction *extraction)
{
	if (extraction->chosen.samples->len ||
	    (extraction->has_begun && extraction->chosen.has_wakes)) {
		if (extraction->has_begun)
			stream_reset(extraction->stream);
		else
			begin(extraction);
		chosen_samples_write(&extraction->chosen, extraction->segment, extraction->stream,
				     *extraction->choice.owner);
	}
	chosen_samples_empty(&extraction->chosen);
	segment_free(extraction->segment);
	extraction->segment = segment_new();
}

static wall_time on_present_clock(const struct extraction *extraction, uint64_t time)
{
	const Profd__V1__Header *header = extraction->header;
	return header->start_unix_time + extraction->shift + (int64_t)(time - header->start_time);
}

static bool is_of_other_mode(const struct extraction *extraction)
{
	return extraction->mode && extraction->header->settings->mode != extraction->mode;
}

/* Moves @time to the present clock, and tells whether the query holds it. */
static bool place_time(struct extraction *extraction, uint64_t *time)
{
	if (extraction->is_later)
		return false;
	const Profd__V1__Query *query = extraction->query;
	wall_time start = on_present_clock(extraction, extraction->header->start_time);
	wall_time placed = on_present_clock(extraction, *time);
	extraction->reach = MAX(extraction->reach, placed);
	if (placed < query->since_unix_time)
		return false;
	if (is_of_other_mode(extraction)) {
		extraction->has_other_mode = true;
		return false;
	}
	*time = MIN(placed, UINT64_MAX);
	extraction->start = MIN(extraction->start, MAX(MIN(start, placed), query->since_unix_time));
	extraction->end = MAX(extraction->end, MIN(*time, query->until_unix_time));
	return *time < query->until_unix_time;
}

/* Moves @sample to the present clock, and cuts a wait down to the query's time. */
static bool place_sample(struct extraction *extraction, struct stream_sample *sample)
{
	const Profd__V1__Query *query = extraction->query;
	place_time(extraction, &(uint64_t){ sample->time });
	wall_time placed = on_present_clock(extraction, sample->time);
	if (placed < 0 || is_of_other_mode(extraction))
		return false;
	uint64_t wait_start = 0;
	if (sample->wait_start)
		wait_start = CLAMP(on_present_clock(extraction, sample->wait_start), 1, UINT64_MAX);
	sample->time = MIN(placed, UINT64_MAX);
	if (!time_window_clip((struct time_window){ extraction->overlap_end, UINT64_MAX }, sample))
		return false;
	/* It reaches into the overlap, which shows a reader that the wait has gone on. */
	sample->wait_start = wait_start;
	return time_window_clip(
		(struct time_window){ query->since_unix_time, query->until_unix_time }, sample);
}

/* No count of lost samples can stand for a time in which nobody counted. */
static void count_gap(struct extraction *extraction, wall_time end, uint64_t shortest)
{
	wall_time gap = end - MAX(extraction->reach, extraction->query->since_unix_time);
	if (!extraction->reach || gap < shortest)
		return;
	extraction->gap_count++;
	extraction->gap_time += gap;
}

static void note_gaps(struct extraction *extraction)
{
	if (!extraction->gap_count)
		return;
	g_ptr_array_add(
		extraction->notes,
		g_strdup_printf("the history lacks %s of this time, in %s gap%s: the host "
				"slept or was off, the service was stopped or killed, or the "
				"disk was full.\nSee which with `journalctl -u profd`.",
				figure_time(extraction->gap_time).text,
				figure_count(extraction->gap_count).text,
				extraction->gap_count == 1 ? "" : "s"));
}

static bool admits(const struct extraction *extraction, const struct stream_sample *sample)
{
	return query_choice_admits(&extraction->choice, extraction->segment, sample->thread,
				   sample->label_set);
}

static const char *choose_samples(struct extraction *extraction,
				  const Profd__V1__SampleBatch *batch)
{
	struct sample_cursor cursor;
	if (!sample_cursor_start(&cursor, batch, 0))
		return "a packet's columns differ in length";
	while (sample_cursor_step(&cursor)) {
		struct stream_sample sample = cursor.sample;
		sample.registers = NULL;
		const char *fault = segment_check_sample(extraction->segment, &sample);
		if (fault)
			return fault;
		if (place_sample(extraction, &sample) && admits(extraction, &sample))
			chosen_samples_add(&extraction->chosen, &sample);
	}
	return NULL;
}

/* The end of a wait belongs to the query if any of that wait does. */
static const char *choose_wakes(struct extraction *extraction, const Profd__V1__WakeBatch *batch)
{
	const char *fault = segment_check_wakes(extraction->segment, batch);
	if (fault || is_of_other_mode(extraction))
		return fault;
	const Profd__V1__Query *query = extraction->query;
	struct wake_cursor cursor;
	wake_cursor_start(&cursor, batch);
	while (wake_cursor_step(&cursor)) {
		struct wake_entry entry = cursor.entry;
		wall_time time = on_present_clock(extraction, entry.sample.time);
		if (time < MAX(query->since_unix_time, extraction->overlap_end) ||
		    time - entry.time_since_seen >= query->until_unix_time ||
		    (entry.type != ENTRY_TICK && !admits(extraction, &entry.sample)))
			continue;
		entry.sample.time = MIN(time, UINT64_MAX);
		entry.sample.registers = NULL;
		query_choice_limit_waker(&extraction->choice, extraction->segment, &entry.waker);
		chosen_samples_add_entry(&extraction->chosen, &entry);
	}
	return NULL;
}

static void add_note(struct extraction *extraction, const char *text)
{
	if (!g_ptr_array_find_with_equal_func(extraction->notes, text, g_str_equal, NULL))
		g_ptr_array_add(extraction->notes, g_strdup(text));
}

/* Notes name files, which may be anyone's. One on a file holds for all of its segment. */
static void keep_note(struct extraction *extraction, const Profd__V1__Note *note)
{
	bool is_in_time = place_time(extraction, &(uint64_t){ note->time });
	if (is_in_time && !*extraction->choice.owner)
		add_note(extraction, note->text);
	else if (note->text[0] == '/')
		g_hash_table_add(extraction->file_notes, g_strdup(note->text));
}

static void keep_loss(struct extraction *extraction, const Profd__V1__Loss *loss)
{
	if (!place_time(extraction, &(uint64_t){ loss->time }))
		return;
	stream_count_loss(extraction->stream, loss->unit, loss->cause, loss->count);
	if (*extraction->choice.owner)
		add_note(extraction, "the losses are those of all users, so yours may be fewer.");
}

static const char *take_packet(struct extraction *extraction, const Profd__V1__Packet *packet)
{
	switch (packet->kind_case) {
	case PROFD__V1__PACKET__KIND_HEADER:
		finish_segment(extraction);
		g_clear_pointer(&extraction->header, message_free);
		extraction->header = message_copy(&packet->header->base);
		return extraction->header->settings ? NULL : "its header has no settings";
	case PROFD__V1__PACKET__KIND_DEFINITIONS:
		return segment_define(extraction->segment, packet->definitions);
	case PROFD__V1__PACKET__KIND_NAMES:
		return segment_name(extraction->segment, packet->names);
	case PROFD__V1__PACKET__KIND_SAMPLE_HITS:
		return choose_samples(extraction, packet->sample_hits);
	case PROFD__V1__PACKET__KIND_WAKES:
		return choose_wakes(extraction, packet->wakes);
	case PROFD__V1__PACKET__KIND_WATERMARK:
		place_time(extraction, &(uint64_t){ packet->watermark->time });
		break;
	case PROFD__V1__PACKET__KIND_END:
		place_time(extraction, &(uint64_t){ packet->end->time });
		break;
	case PROFD__V1__PACKET__KIND_LOSS:
		keep_loss(extraction, packet->loss);
		break;
	case PROFD__V1__PACKET__KIND_NOTE:
		keep_note(extraction, packet->note);
		break;
	case PROFD__V1__PACKET__KIND_RESET:
		finish_segment(extraction);
		break;
	default:
		break;
	}
	return NULL;
}

static char *describe_trouble(const char *name, const GError *error)
{
	if (g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_ACCES))
		return g_strdup_printf("the history's segment %s cannot be read: %s.\n"
				       "Give it the group of the folder that it lies in.",
				       name, g_strerror(EACCES));
	return g_strdup_printf("the history's segment %s is damaged, so some samples are missing.\n"
			       "Check the disk, and remove the file.",
			       name);
}

/* A cut segment is the one being written, or one whose writer was killed; neither is news. */
static void read_segment(struct extraction *extraction, const struct segment_time *segment)
{
	extraction->is_later = segment->start >= extraction->query->until_unix_time;
	if (!extraction->is_later)
		count_gap(extraction, segment->start, SHORTEST_GAP);
	extraction->shift = segment_time_shift(segment);
	bool has_overlap = extraction->mode == PROFD__V1__MODE__MODE_WALL &&
			   extraction->has_begun &&
			   extraction->reach > segment->start + SHORTEST_GAP;
	extraction->overlap_end =
		has_overlap ? CLAMP(MIN(extraction->reach, segment->start + LONGEST_OVERLAP), 0,
				    UINT64_MAX)
			    : 0;
	struct segment_name name = segment_folder_name(segment->name);
	g_autoptr(GError) error = NULL;
	g_autoptr(stream_reader) reader = stream_reader_open(name.text, &error);
	const char *fault = NULL;
	for (const Profd__V1__Packet *packet;
	     reader && !fault && (packet = stream_reader_next(reader, &error));)
		fault = take_packet(extraction, packet);
	/* After a fault the definitions may be half made. */
	if (fault)
		chosen_samples_empty(&extraction->chosen);
	finish_segment(extraction);
	bool was_pruned = g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_NOENT);
	if (!fault && (!error || was_pruned))
		return;
	char *note = describe_trouble(name.text, error);
	g_ptr_array_add(extraction->notes, note);
	extraction->trouble = extraction->trouble ?: note;
}

static void learn_mode(struct extraction *extraction, const struct segment_time *segment)
{
	g_autoptr(stream_reader) reader =
		stream_reader_open(segment_folder_name(segment->name).text, NULL);
	const Profd__V1__Packet *first = reader ? stream_reader_next(reader, NULL) : NULL;
	if (!first || !first->header->settings)
		return;
	extraction->mode = first->header->settings->mode;
	extraction->period = MIN(first->header->settings->period, SECOND);
}

static void read_segments(struct extraction *extraction, const GArray *list)
{
	const Profd__V1__Query *query = extraction->query;
	const struct segment_time *all = (const struct segment_time *)list->data;
	guint count = list->len;
	while (count && all[count - 1].start >= query->until_unix_time)
		count--;
	for (guint i = count; i-- > 0 && !extraction->mode;)
		learn_mode(extraction, &all[i]);
	for (guint i = 0; i < count; i++)
		if (all[i].start < query->until_unix_time &&
		    (i + 1 == list->len ||
		     MAX(all[i].end, all[i + 1].start) + LONGEST_OVERLAP > query->since_unix_time))
			read_segment(extraction, &all[i]);
	bool is_wall = extraction->mode == PROFD__V1__MODE__MODE_WALL;
	if (is_wall && extraction->has_begun && count < list->len)
		read_segment(extraction, &all[count]);

	/* Wall time is counted up to the last tick. */
	uint64_t lag = is_wall ? 2 * extraction->period : 0;
	if (list->len && all[list->len - 1].is_of_this_boot)
		count_gap(extraction, query->until_unix_time, LONGEST_UNFLUSHED + lag);
	note_gaps(extraction);
	if (extraction->has_other_mode)
		add_note(extraction, OTHER_MODE);
}

static void end(const struct extraction *extraction)
{
	/* Which notes belong is known once all definitions are out. */
	stream_flush(extraction->stream, extraction->end);
	bool is_part = extraction->query->n_pids || extraction->query->n_units;
	for (guint i = 0; i < extraction->notes->len; i++)
		if (!is_part ||
		    note_choice_keeps(extraction->note_choice, extraction->notes->pdata[i]))
			stream_add_note(extraction->stream, extraction->notes->pdata[i]);
	GHashTableIter each;
	g_hash_table_iter_init(&each, extraction->file_notes);
	for (void *text; g_hash_table_iter_next(&each, &text, NULL);)
		if (note_choice_has_file(extraction->note_choice, text))
			stream_add_note(extraction->stream, text);
	stream_end(extraction->stream, extraction->end);
}

static void explain_emptiness(const struct extraction *extraction, GError **error)
{
	const Profd__V1__Query *query = extraction->query;
	if (extraction->trouble)
		g_set_error_literal(error, REFUSAL, REASON(FAILED), extraction->trouble);
	else if (extraction->has_other_mode)
		g_set_error_literal(error, REFUSAL, REASON(NOT_FOUND),
				    "no samples match, but " OTHER_MODE);
	else
		g_set_error(error, REFUSAL, REASON(NOT_FOUND),
			    "the history has no samples%s for that time%s.\n"
			    "%s; `profd status` shows since when.",
			    *extraction->choice.owner ? " of your own processes" : "",
			    query->n_pids || query->n_units ? " that match" : "",
			    extraction->mode == PROFD__V1__MODE__MODE_WALL
				    ? "It keeps the watched processes"
				    : "Only time on a CPU is kept");
}

gboolean history_extract(const Profd__V1__Query *query, struct host_clock clock, uint32_t owner,
			 packet_handler *handler, void *data, GError **error)
{
	struct extraction extraction = {
		.query = query,
		.handler = handler,
		.data = data,
		.stream = stream_writer_new(pass_on, &extraction),
		.start = UINT64_MAX,
		.notes = g_ptr_array_new_with_free_func(g_free),
		.file_notes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.note_choice = note_choice_new(),
		.segment = segment_new(),
	};
	chosen_samples_init(&extraction.chosen);
	query_choice_init(&extraction.choice, query, owner);

	g_autoptr(GArray) list = segment_folder_list(AT_FDCWD, clock);
	read_segments(&extraction, list);
	if (extraction.has_begun)
		end(&extraction);
	else
		explain_emptiness(&extraction, error);
	stream_writer_free(extraction.stream);
	segment_free(extraction.segment);
	g_clear_pointer(&extraction.header, message_free);
	chosen_samples_clear(&extraction.chosen);
	g_ptr_array_unref(extraction.notes);
	g_hash_table_unref(extraction.file_notes);
	note_choice_free(extraction.note_choice);
	query_choice_clear(&extraction.choice);
	return extraction.has_begun;
}
