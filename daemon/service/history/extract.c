/* Reads the segments packet by packet, and writes what the query chooses of each. */
#include "daemon/service/history/extract.h"

#include <fcntl.h>

#include "daemon/service/history/chosen_samples.h"
#include "daemon/service/history/query_choice.h"
#include "daemon/service/history/query_notes.h"
#include "daemon/service/history/query_span.h"
#include "daemon/service/history/segment_folder.h"
#include "proto/sample_batch.h"
#include "proto/stream_format.h"
#include "proto/stream_reader.h"
#include "proto/wake_batch.h"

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
	struct query_span span;
	struct query_notes notes;

	/* Of the segment that is being read. */
	struct segment *segment;
	struct chosen_samples chosen;
};

/* The writer's header is of this moment; the samples' is of theirs. */
static void pass_on(const Profd__V1__Packet *packet, void *data)
{
	struct extraction *extraction = data;
	note_choice_follow(extraction->notes.choice, packet);
	if (packet->kind_case != PROFD__V1__PACKET__KIND_HEADER) {
		extraction->handler(packet, extraction->data);
		return;
	}
	Profd__V1__Header header = *extraction->span.header;
	header.clock = "CLOCK_REALTIME";
	header.start_time = header.start_unix_time = extraction->span.start;
	header.settings = packet->header->settings;
	extraction->handler(STREAM_PACKET(HEADER, header, &header), extraction->data);
}

static void begin(struct extraction *extraction)
{
	const Profd__V1__Settings *recorded = extraction->span.header->settings;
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
	stream_begin(extraction->stream, &settings, extraction->span.start);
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
		if (query_span_place_sample(&extraction->span, &sample) &&
		    admits(extraction, &sample))
			chosen_samples_add(&extraction->chosen, &sample);
	}
	return NULL;
}

static const char *choose_wakes(struct extraction *extraction, const Profd__V1__WakeBatch *batch)
{
	const char *fault = segment_check_wakes(extraction->segment, batch);
	if (fault)
		return fault;
	struct wake_cursor cursor;
	wake_cursor_start(&cursor, batch);
	while (wake_cursor_step(&cursor)) {
		struct wake_entry entry = cursor.entry;
		if (!query_span_place_entry(&extraction->span, &entry) ||
		    (entry.type != ENTRY_TICK && !admits(extraction, &entry.sample)))
			continue;
		entry.sample.registers = NULL;
		query_choice_limit_waker(&extraction->choice, extraction->segment, &entry.waker);
		chosen_samples_add_entry(&extraction->chosen, &entry);
	}
	return NULL;
}

/* Notes name files, which may be anyone's. One on a file holds for all of its segment. */
static void keep_note(struct extraction *extraction, const Profd__V1__Note *note)
{
	bool is_in_time = query_span_reach(&extraction->span, note->time);
	if (is_in_time && !*extraction->choice.owner)
		query_notes_add(&extraction->notes, note->text);
	else
		query_notes_add_if_of_file(&extraction->notes, note->text);
}

static void keep_loss(struct extraction *extraction, const Profd__V1__Loss *loss)
{
	if (!query_span_reach(&extraction->span, loss->time))
		return;
	stream_count_loss(extraction->stream, loss->unit, loss->cause, loss->count);
	if (*extraction->choice.owner)
		query_notes_add(&extraction->notes,
				"the losses are those of all users, so yours may be fewer.");
}

static const char *take_packet(struct extraction *extraction, const Profd__V1__Packet *packet)
{
	switch (packet->kind_case) {
	case PROFD__V1__PACKET__KIND_HEADER:
		finish_segment(extraction);
		g_clear_pointer(&extraction->span.header, message_free);
		extraction->span.header = message_copy(&packet->header->base);
		return extraction->span.header->settings ? NULL : "its header has no settings";
	case PROFD__V1__PACKET__KIND_DEFINITIONS:
		return segment_define(extraction->segment, packet->definitions);
	case PROFD__V1__PACKET__KIND_NAMES:
		return segment_name(extraction->segment, packet->names);
	case PROFD__V1__PACKET__KIND_SAMPLE_HITS:
		return choose_samples(extraction, packet->sample_hits);
	case PROFD__V1__PACKET__KIND_WAKES:
		return choose_wakes(extraction, packet->wakes);
	case PROFD__V1__PACKET__KIND_WATERMARK:
		query_span_reach(&extraction->span, packet->watermark->time);
		break;
	case PROFD__V1__PACKET__KIND_END:
		query_span_reach(&extraction->span, packet->end->time);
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

/* A cut segment is the one being written, or one whose writer was killed; neither is news. */
static void read_segment(struct extraction *extraction, const struct segment_time *segment)
{
	query_span_enter(&extraction->span, segment, extraction->has_begun);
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
	if (fault || (error && !was_pruned))
		query_notes_add_trouble(&extraction->notes, name.text, error);
}

/* Returns the period of its samples. */
static uint64_t learn_mode(struct extraction *extraction, const struct segment_time *segment)
{
	g_autoptr(stream_reader) reader =
		stream_reader_open(segment_folder_name(segment->name).text, NULL);
	const Profd__V1__Packet *first = reader ? stream_reader_next(reader, NULL) : NULL;
	if (!first || !first->header->settings)
		return 0;
	extraction->span.mode = first->header->settings->mode;
	return MIN(first->header->settings->period, SECOND);
}

static void read_segments(struct extraction *extraction, const GArray *list)
{
	const Profd__V1__Query *query = extraction->query;
	const struct segment_time *all = (const struct segment_time *)list->data;
	guint count = list->len;
	while (count && all[count - 1].start >= query->until_unix_time)
		count--;
	uint64_t period = 0;
	for (guint i = count; i-- > 0 && !extraction->span.mode;)
		period = learn_mode(extraction, &all[i]);
	for (guint i = 0; i < count; i++)
		if (all[i].start < query->until_unix_time &&
		    (i + 1 == list->len ||
		     MAX(all[i].end, all[i + 1].start) + LONGEST_OVERLAP > query->since_unix_time))
			read_segment(extraction, &all[i]);
	bool is_wall = extraction->span.mode == PROFD__V1__MODE__MODE_WALL;
	if (is_wall && extraction->has_begun && count < list->len)
		read_segment(extraction, &all[count]);

	if (list->len && all[list->len - 1].is_of_this_boot)
		query_span_count_last_gap(&extraction->span, period);
	query_notes_add_gaps(&extraction->notes, extraction->span.gap_count,
			     extraction->span.gap_time);
	if (extraction->span.has_other_mode)
		query_notes_add(&extraction->notes, OTHER_MODE);
}

static void end(const struct extraction *extraction)
{
	stream_flush(extraction->stream, extraction->span.end);
	query_notes_write(&extraction->notes, extraction->stream,
			  extraction->query->n_pids || extraction->query->n_units);
	stream_end(extraction->stream, extraction->span.end);
}

static void explain_emptiness(const struct extraction *extraction, GError **error)
{
	const Profd__V1__Query *query = extraction->query;
	if (extraction->notes.trouble)
		g_set_error_literal(error, REFUSAL, REASON(FAILED), extraction->notes.trouble);
	else if (extraction->span.has_other_mode)
		g_set_error_literal(error, REFUSAL, REASON(NOT_FOUND),
				    "no samples match, but " OTHER_MODE);
	else
		g_set_error(error, REFUSAL, REASON(NOT_FOUND),
			    "the history has no samples%s for that time%s.\n"
			    "%s; `profd status` shows since when.",
			    *extraction->choice.owner ? " of your own processes" : "",
			    query->n_pids || query->n_units ? " that match" : "",
			    extraction->span.mode == PROFD__V1__MODE__MODE_WALL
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
		.span = { .query = query, .start = UINT64_MAX },
		.segment = segment_new(),
	};
	query_notes_init(&extraction.notes);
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
	g_clear_pointer(&extraction.span.header, message_free);
	chosen_samples_clear(&extraction.chosen);
	query_notes_clear(&extraction.notes);
	query_choice_clear(&extraction.choice);
	return extraction.has_begun;
}
