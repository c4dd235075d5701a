/* Gives each packet of a recording to the profile and to the spool, which writes it to the output
 * or to an export's backup. */
#include "daemon/recording/output.h"

#include <signal.h>

#include "analysis/export/formats.h"
#include "analysis/profile/builder/builder.h"
#include "analysis/report/report.h"
#include "base/clock.h"
#include "base/text/figures.h"
#include "base/text/printable.h"
#include "daemon/recording/backup.h"
#include "daemon/recording/output_spool.h"
#include "daemon/recording/window.h"
#include "proto/hit_batch.h"
#include "proto/stream_format.h"

#define DEFAULT_FORMAT "profd"
/* A chunk goes to the spool at each watermark, or at this size. */
#define CHUNK_SIZE (512u << 10)
/* Past the first backlog samples are dropped. Definitions cannot be, so the second is the end. */
#define DROPPING_BACKLOG (8u << 20)
#define HOPELESS_BACKLOG (32u << 20)
/* Events give way first, so that a flood of them costs no samples. */
#define EVENT_BACKLOG (6u << 20)
#define LONGEST_WAIT SECOND
#define MOST_LIVE_NOTES 10

struct output {
	char *path;
	struct format format;
	struct output_options options;
	struct destination *destination;
	struct encoder *encoder;
	struct stream_writer *stream;
	struct filter *filter;
	struct profile *profile;
	struct builder *builder;
	/* From the header on, where the stream itself is written. */
	struct spool *spool;
	/* From the header on, for an export; NULL where it could not be made. */
	struct backup *backup;
	/* What there is to say of the backup, and whether that has been taken. */
	char *news;
	bool is_news_taken;
	GByteArray *chunk;
	/* The part of it that is events. */
	size_t event_bytes;
	GError *failure;
	bool is_finished;
	/* What had been written when a wait for the output last ran out. */
	uint64_t stalled_at;
	uint32_t notes_taken;
	struct window *window;
	/* Then nothing is built or written before the end, and the progress is counted here. */
	bool is_window_alone;
	struct output_progress passed;
};

static void count_passing(struct output_progress *passed, const Profd__V1__Packet *packet)
{
	if (packet->kind_case == PROFD__V1__PACKET__KIND_SAMPLE_HITS)
		passed->samples += stream_count_samples(packet->sample_hits);
	if (packet->kind_case == PROFD__V1__PACKET__KIND_EVENTS)
		passed->events += packet->events->n_time_deltas;
	if (packet->kind_case == PROFD__V1__PACKET__KIND_KERNEL_HITS)
		passed->events += hit_batch_length(packet->kernel_hits);
}

static bool has_room_for_events(struct output *output)
{
	uint64_t written = UINT64_MAX, deadline = 0;
	while (output->spool && spool_backlog(output->spool) > EVENT_BACKLOG) {
		if (written != spool_written(output->spool)) {
			written = spool_written(output->spool);
			deadline = clock_now() + LONGEST_WAIT;
		}
		if (clock_now() > deadline)
			output->stalled_at = written;
		if (!output->options.keeps_all_events || output->stalled_at == written)
			return false;
		g_usleep(MILLISECOND / MICROSECOND);
	}
	return true;
}

static void push_chunk(struct output *output)
{
	spool_push(output->spool, output->chunk, output->event_bytes > CHUNK_SIZE / 2);
	output->chunk = g_byte_array_new();
	output->event_bytes = 0;
}

static void tell(struct output *output, char *news)
{
	g_free(output->news);
	output->news = news;
	output->is_news_taken = false;
}

/* The export is still made, from the profile in memory. */
static void tell_of_no_backup(struct output *output, const GError *error)
{
	tell(output, g_strdup_printf("the recording is lost if profd is killed before its end: %s",
				     error->message));
}

static void start_backup(struct output *output)
{
	g_autoptr(GError) error = NULL;
	output->backup = backup_new(output->destination, &error);
	if (!output->backup)
		tell_of_no_backup(output, error);
}

static void start_spool(struct output *output)
{
	if (!output->format.write) {
		output->spool = spool_new(output->destination, output->encoder);
		return;
	}
	if (!output->options.skips_backup)
		start_backup(output);
	if (!output->backup)
		return;
	output->spool = spool_new(output->backup->destination, output->backup->encoder);
	tell(output, g_strdup_printf("keeping the recording in %s until the export is whole.",
				     destination_name(output->backup->destination)));
}

static void check_backup(struct output *output)
{
	g_autoptr(GError) error = NULL;
	if (!output->backup || !output->spool || spool_check(output->spool, &error))
		return;
	g_clear_pointer(&output->spool, spool_free);
	tell_of_no_backup(output, error);
}

static void spool_packet(struct output *output, const Profd__V1__Packet *packet)
{
	if (packet->kind_case == PROFD__V1__PACKET__KIND_HEADER &&
	    output->profile->recording_count == 1)
		start_spool(output);
	check_backup(output);
	if (!output->spool)
		return;
	guint start = output->chunk->len;
	stream_append_packet(output->chunk, packet);
	if (packet->kind_case == PROFD__V1__PACKET__KIND_EVENTS)
		output->event_bytes += output->chunk->len - start;
	if (packet->kind_case == PROFD__V1__PACKET__KIND_HEADER ||
	    packet->kind_case == PROFD__V1__PACKET__KIND_WATERMARK ||
	    output->chunk->len >= CHUNK_SIZE)
		push_chunk(output);
}

static void take_packet(const Profd__V1__Packet *packet, void *data)
{
	struct output *output = data;
	if (output->window)
		window_add(output->window, packet, clock_now());
	if (output->is_window_alone)
		count_passing(&output->passed, packet);
	if (output->failure || output->is_window_alone)
		return;
	size_t backlog = output->spool ? spool_backlog(output->spool) : 0;
	if (backlog > HOPELESS_BACKLOG) {
		g_set_error(&output->failure, G_FILE_ERROR, G_FILE_ERROR_FAILED,
			    "%s has stopped taking data, and %u MiB are waiting.\n"
			    "Let its reader keep up, or write to a local file with -o.",
			    destination_name(output->backup ? output->backup->destination
							    : output->destination),
			    HOPELESS_BACKLOG >> 20);
		spool_abandon(output->spool);
		return;
	}
	if (backlog > DROPPING_BACKLOG &&
	    packet->kind_case == PROFD__V1__PACKET__KIND_SAMPLE_HITS) {
		stream_count_loss(output->stream, PROFD__V1__LOSS_UNIT__LOSS_UNIT_SAMPLES,
				  "output too slow", stream_count_samples(packet->sample_hits));
		return;
	}
	/* Without them, a reader says that the wakers of that time are not known. */
	if (backlog > DROPPING_BACKLOG && packet->kind_case == PROFD__V1__PACKET__KIND_WAKES)
		return;
	/* The earlier events are few, and later ones cannot be read without them. */
	if (packet->kind_case == PROFD__V1__PACKET__KIND_EVENTS && !packet->events->earlier &&
	    !has_room_for_events(output)) {
		stream_count_loss(output->stream, PROFD__V1__LOSS_UNIT__LOSS_UNIT_EVENTS,
				  "output too slow", packet->events->n_time_deltas);
		return;
	}
	/* The kernel's counts stay, so the totals hold. */
	Profd__V1__HitBatch reading;
	Profd__V1__Packet lighter = *packet;
	if (backlog > DROPPING_BACKLOG &&
	    packet->kind_case == PROFD__V1__PACKET__KIND_KERNEL_HITS) {
		stream_count_loss(output->stream, PROFD__V1__LOSS_UNIT__LOSS_UNIT_KERNEL_HITS,
				  "output too slow", hit_batch_length(packet->kernel_hits));
		reading = *packet->kernel_hits;
		reading.hits = NULL;
		lighter.kernel_hits = &reading;
		packet = &lighter;
	}
	const char *fault = builder_add(output->builder, packet);
	if (fault) {
		g_set_error(
			&output->failure, G_FILE_ERROR, G_FILE_ERROR_INVAL,
			"the recording went wrong: %s.\nThis is a bug in profd; please report it.",
			fault);
		g_clear_pointer(&output->builder, builder_free);
	} else {
		spool_packet(output, packet);
	}
}

struct output *output_open(const char *path, const char *format_name, GError **error)
{
	const struct format *format = format_choose(format_name, path ?: "", DEFAULT_FORMAT, error);
	if (!format)
		return NULL;
	g_autofree char *default_path = g_strconcat("profile", format->endings[0], NULL);
	struct destination *destination =
		format_open(format, path ?: default_path, DESTINATION_PRIVATE, error);
	if (!destination)
		return NULL;

	struct output *output = g_new(struct output, 1);
	*output = (struct output){
		.path = g_strdup(path ?: default_path),
		.format = *format,
		.destination = destination,
		.encoder = format_new_encoder(format, destination),
		.stream = stream_writer_new(take_packet, output),
		.filter = filter_new(),
		.profile = profile_new(),
		.chunk = g_byte_array_new(),
		.stalled_at = UINT64_MAX,
	};
	output->filter->frames = format->frames;
	output->filter->adds_blame = true;
	output->builder = builder_new(output->profile, output->filter, format->detail);
	return output;
}

void output_free(struct output *output)
{
	g_clear_pointer(&output->spool, spool_free);
	g_clear_pointer(&output->backup, backup_free);
	g_clear_pointer(&output->builder, builder_free);
	stream_writer_free(output->stream);
	g_clear_pointer(&output->window, window_free);
	profile_free(output->profile);
	filter_free(output->filter);
	encoder_free(output->encoder);
	destination_free(output->destination);
	g_byte_array_unref(output->chunk);
	g_clear_error(&output->failure);
	g_free(output->news);
	g_free(output->path);
	g_free(output);
}

struct stream_writer *output_stream(struct output *output)
{
	return output->stream;
}

void output_set_options(struct output *output, struct output_options options)
{
	output->options = options;
	output->format.includes_arguments = options.includes_arguments;
	output->format.finder = options.finder;
	output->format.frames.view = options.view;
	output->format.frames.hidden = options.hidden;
	output->filter->frames = output->format.frames;
	if (options.has_intervals && output->format.detail == PROFILE_BRIEF) {
		builder_free(output->builder);
		output->builder = builder_new(output->profile, output->filter, PROFILE_WHOLE);
	}
}

void output_wait_for_room(struct output *output)
{
	while (output->spool && spool_backlog(output->spool) > EVENT_BACKLOG)
		g_usleep(MILLISECOND / MICROSECOND);
}

const struct window *output_keep_window(struct output *output, uint64_t span, bool is_alone)
{
	output->window = window_new(span);
	output->is_window_alone = is_alone;
	if (is_alone)
		g_clear_pointer(&output->builder, builder_free);
	return output->window;
}

bool output_endangers(const struct output *output, const char *path)
{
	return destination_endangers(output->destination, path);
}

const char *output_path(const struct output *output)
{
	return output->path;
}

const struct destination *output_destination(const struct output *output)
{
	return output->destination;
}

const struct format *output_format(const struct output *output)
{
	return &output->format;
}

gboolean output_check(struct output *output, GError **error)
{
	if (output->failure) {
		g_propagate_error(error, g_error_copy(output->failure));
		return FALSE;
	}
	return !output->spool || output->backup || spool_check(output->spool, error);
}

static uint64_t bytes_written(struct output *output)
{
	return output->spool ? spool_written(output->spool) : encoder_size(output->encoder);
}

struct output_progress output_progress(struct output *output)
{
	if (output->is_window_alone)
		return output->passed;
	struct sample_totals totals = { 0 };
	if (output->builder)
		totals = builder_totals(output->builder);
	return (struct output_progress){
		.samples = totals.samples,
		.truncated_samples = totals.truncated_samples,
		.lost_samples =
			profile_lost(output->profile, PROFD__V1__LOSS_UNIT__LOSS_UNIT_SAMPLES),
		.events = output->profile->recorded_events + output->profile->recorded_hits,
		.lost_events =
			profile_lost(output->profile, PROFD__V1__LOSS_UNIT__LOSS_UNIT_EVENTS) +
			profile_lost(output->profile, PROFD__V1__LOSS_UNIT__LOSS_UNIT_KERNEL_HITS),
		.bytes = bytes_written(output),
	};
}

const char *output_take_note(struct output *output)
{
	if (output->news && !output->is_news_taken) {
		output->is_news_taken = true;
		return output->news;
	}
	if (output->notes_taken >= MIN(output->profile->notes.count, MOST_LIVE_NOTES))
		return NULL;
	return profile_note(output->profile, ++output->notes_taken);
}

static void back_up_window(struct output *output, const struct window_cut *cut)
{
	g_autoptr(profile) totals = profile_new();
	start_backup(output);
	if (output->backup)
		window_cut_write(cut, format_choose(DEFAULT_FORMAT, NULL, NULL, NULL),
				 output->backup->encoder, totals, NULL);
}

static gboolean write_at_once(struct output *output, GError **error)
{
	g_autoptr(window_cut) cut =
		output->is_window_alone ? window_cut_new(output->window, UINT64_MAX) : NULL;
	if (!cut && !output->profile->recording_count)
		return TRUE;
	/* Not sooner, or a command that profd starts would inherit this. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	if (cut && output->format.write)
		back_up_window(output, cut);
	if (cut)
		return window_cut_write(cut, &output->format, output->encoder, output->profile,
					error);
	return format_write(&output->format, output->profile, output->encoder, error) &&
	       encoder_finish(output->encoder, error);
}

static gboolean write_rest(struct output *output, GError **error)
{
	if (output->spool) {
		push_chunk(output);
		if (!output->backup)
			return spool_finish(output->spool, error);
		g_clear_pointer(&output->spool, spool_free);
	}
	return write_at_once(output, error);
}

gboolean output_finish(struct output *output, GError **error)
{
	if (output->builder)
		builder_settle(output->builder);
	g_autoptr(GError) failure = NULL;
	/* The reader of a finished export may stop early, as `head` does. */
	if (!write_rest(output, &failure) &&
	    !(output->format.write && g_error_matches(failure, G_FILE_ERROR, G_FILE_ERROR_PIPE)))
		g_propagate_error(error, g_steal_pointer(&failure));
	else
		output->is_finished = output_check(output, error);
	if (output->backup)
		backup_finish(output->backup, output->is_finished, error);
	return output->is_finished;
}

void output_print_summary(struct output *output, FILE *to)
{
	report_print_summary(output->profile, output->notes_taken, to);
	if (!output->is_finished || !destination_is_file(output->destination))
		return;
	g_autofree char *name = printable_new(destination_name(output->destination));
	fprintf(to, "Wrote %s (%s).\n", name, figure_size(bytes_written(output)).text);
}
