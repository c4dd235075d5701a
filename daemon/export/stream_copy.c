/* Passes packets on, and packs the chosen samples into new batches. */
#include "daemon/export/stream_copy.h"

#include "daemon/profile/lock_waits.h"
#include "daemon/text/no_memory.h"
#include "proto/event_cursor.h"
#include "proto/sample_batch.h"
#include "proto/stream_format.h"

/* No processor has more; and a batch of so many stays within the limit on a packet. */
#define MAX_REGISTERS 64
/* Past this, the oldest held packet is judged by the names that its threads have so far. */
#define MAX_HELD_SIZE (32u << 20)
/* About what holding a packet costs beyond its bytes. */
#define HELD_OVERHEAD 128

/* What an event means for others, which may keep it though the filter rejects it. */
enum role { ROLE_NONE, ROLE_NAME, ROLE_FREE, ROLE_WAIT_BEGIN, ROLE_WAIT_END };

struct copy {
	const struct filter *filter;
	struct builder *builder;
	struct encoder *encoder;
	struct time_window window;
	/* Of the part of this recording that is copied. */
	uint64_t start_time;
	size_t register_count;
	struct sample_columns *columns;
	struct event_columns *events;
	/* Of enum role, for the segment's event types that those know, and the one for "none". */
	GArray *roles;
	/* A set of uint64_t, each a pid above a tid: the threads that are in a copied wait. */
	GHashTable *waiters;
	/* Of GBytes: packets that wait for their segment's end, when threads have their last names.
	 */
	GQueue held;
	size_t held_size;
	GByteArray *bytes;
};

static void write_packet(struct copy *copy, const Profd__V1__Packet *packet)
{
	g_byte_array_set_size(copy->bytes, 0);
	stream_append_packet(copy->bytes, packet);
	encoder_write(copy->encoder, copy->bytes->data, copy->bytes->len);
}

static void write_chosen(struct copy *copy)
{
	Profd__V1__SampleBatch batch;
	if (sample_columns_take(copy->columns, &batch))
		write_packet(copy, STREAM_PACKET(SAMPLE_HITS, sample_hits, &batch));
}

static void write_event_packet(const Profd__V1__Packet *packet, void *copy)
{
	write_packet(copy, packet);
}

static enum role role_of(const struct stream_event_type *type)
{
	if (g_str_equal(type->name, "native_free") || g_str_equal(type->name, "gc_sample_freed"))
		return ROLE_FREE;
	if (event_type_names_handle(type))
		return ROLE_NAME;
	if (event_type_begins_wait(type))
		return ROLE_WAIT_BEGIN;
	return event_type_ends_wait(type) ? ROLE_WAIT_END : ROLE_NONE;
}

/* Within a chosen process, names stay, since the chosen events need them; so do frees, which any
 * thread may make, and the end of a chosen wait, which gives it its length. */
static bool choose_event(struct copy *copy, struct segment *segment,
			 const struct stream_event *event)
{
	struct stream_sample context = { .thread = event->thread, .label_set = event->label_set };
	bool is_in_time = time_window_holds(copy->window, event->time);
	bool is_admitted = is_in_time && filter_admits(copy->filter, segment, &context);
	enum role role = g_array_index(copy->roles, enum role, event->type);
	if (role == ROLE_NONE)
		return is_admitted;

	const struct segment_thread *thread = SEGMENT_ENTRY(segment, thread, event->thread);
	uint32_t pid = segment_process_of(segment, thread)->pid;
	if (role == ROLE_NAME || role == ROLE_FREE)
		return (role == ROLE_NAME || is_in_time) && filter_admits_pid(copy->filter, pid);
	uint64_t waiter = (uint64_t)pid << 32 | thread->tid;
	bool was_waiting = g_hash_table_remove(copy->waiters, &waiter);
	if (role == ROLE_WAIT_BEGIN && is_admitted)
		g_hash_table_add(copy->waiters, g_memdup2(&waiter, sizeof(waiter)));
	return is_admitted || (role == ROLE_WAIT_END && was_waiting);
}

static void write_chosen_events(struct copy *copy, const Profd__V1__EventBatch *batch)
{
	struct segment *segment = builder_segment(copy->builder);
	const struct stream_event_type *types = (const void *)segment->event_types->data;
	for (guint type = copy->roles->len; type < segment->event_types->len; type++) {
		enum role role = role_of(&types[type]);
		g_array_append_val(copy->roles, role);
		event_columns_define(copy->events, type, &types[type]);
	}
	g_auto(event_cursor) cursor;
	event_cursor_start(&cursor, batch, types, segment->event_types->len);
	while (event_cursor_step(&cursor)) {
		const struct stream_event *event = &cursor.event;
		if (!choose_event(copy, segment, event))
			continue;
		if (!event_columns_admit(copy->events, event))
			event_columns_write(copy->events, write_event_packet, copy);
		event_columns_add(copy->events, event);
	}
	event_columns_write(copy->events, write_event_packet, copy);
}

static void write_chosen_samples(struct copy *copy, const Profd__V1__SampleBatch *batch)
{
	struct sample_cursor cursor;
	sample_cursor_start(&cursor, batch, copy->register_count);
	while (sample_cursor_step(&cursor)) {
		struct stream_sample sample = cursor.sample;
		if (filter_admits(copy->filter, builder_segment(copy->builder), &sample) &&
		    time_window_clip(copy->window, &sample) &&
		    sample_columns_add(copy->columns, &sample))
			write_chosen(copy);
	}
	write_chosen(copy);
}

/* A part has its own start and length, or its rates would be those of the whole. */
static void write_header(struct copy *copy, Profd__V1__Header header)
{
	header.start_unix_time += copy->start_time - header.start_time;
	header.start_time = copy->start_time;
	write_packet(copy, STREAM_PACKET(HEADER, header, &header));
}

static uint64_t within_part(const struct copy *copy, uint64_t time)
{
	return MAX(MIN(time, copy->window.end), copy->start_time);
}

static void write_watermark(struct copy *copy, Profd__V1__Watermark watermark)
{
	watermark.time = within_part(copy, watermark.time);
	write_packet(copy, STREAM_PACKET(WATERMARK, watermark, &watermark));
}

static void write_end(struct copy *copy, Profd__V1__End end)
{
	end.time = within_part(copy, end.time);
	write_packet(copy, STREAM_PACKET(END, end, &end));
}

/* @packet has been checked. */
static void write_filtered(struct copy *copy, const Profd__V1__Packet *packet)
{
	switch (filter_is_empty(copy->filter) ? PROFD__V1__PACKET__KIND__NOT_SET
					      : packet->kind_case) {
	case PROFD__V1__PACKET__KIND_HEADER:
		write_header(copy, *packet->header);
		break;
	case PROFD__V1__PACKET__KIND_SAMPLE_HITS:
		write_chosen_samples(copy, packet->sample_hits);
		break;
	case PROFD__V1__PACKET__KIND_EVENTS:
		write_chosen_events(copy, packet->events);
		break;
	case PROFD__V1__PACKET__KIND_WATERMARK:
		write_watermark(copy, *packet->watermark);
		break;
	case PROFD__V1__PACKET__KIND_END:
		write_end(copy, *packet->end);
		break;
	default:
		write_packet(copy, packet);
	}
}

/* Writes the oldest held packets, until at most @size bytes are left. */
static void release_held(struct copy *copy, size_t size)
{
	while (copy->held_size > size) {
		g_autoptr(GBytes) bytes = g_queue_pop_head(&copy->held);
		Profd__V1__Packet *packet = profd__v1__packet__unpack(
			NULL, g_bytes_get_size(bytes), g_bytes_get_data(bytes, NULL));
		if (!packet)
			exit_for_lack_of_memory();
		write_filtered(copy, packet);
		profd__v1__packet__free_unpacked(packet, NULL);
		copy->held_size -= g_bytes_get_size(bytes) + HELD_OVERHEAD;
	}
}

static void hold(struct copy *copy, const Profd__V1__Packet *packet)
{
	uint8_t *data = g_malloc(profd__v1__packet__get_packed_size(packet) + 1);
	size_t size = profd__v1__packet__pack(packet, data);
	g_queue_push_tail(&copy->held, g_bytes_new_take(data, size));
	copy->held_size += size + HELD_OVERHEAD;
	release_held(copy, MAX_HELD_SIZE);
}

static const char *start_recording(struct copy *copy, const Profd__V1__Header *header,
				   const struct profile *profile)
{
	copy->window = filter_window(copy->filter, header, profile->settings.start_unix_time);
	copy->start_time = MAX(header->start_time, copy->window.start);
	size_t register_count = header->settings ? header->settings->n_register_names : 0;
	if (register_count > MAX_REGISTERS)
		return "it passes the limit of 64 registers";
	if (register_count != copy->register_count) {
		sample_columns_free(copy->columns);
		copy->columns = sample_columns_new(copy->register_count = register_count);
	}
	return NULL;
}

static const char *copy_packet(struct copy *copy, const Profd__V1__Packet *packet,
			       const struct profile *profile)
{
	bool is_header = packet->kind_case == PROFD__V1__PACKET__KIND_HEADER;
	if (is_header || packet->kind_case == PROFD__V1__PACKET__KIND_RESET) {
		release_held(copy, 0);
		g_array_set_size(copy->roles, 1);
	}
	const char *fault = builder_add(copy->builder, packet);
	if (!fault && is_header)
		fault = start_recording(copy, packet->header, profile);
	if (fault)
		return fault;
	if (copy->filter->threads->len)
		hold(copy, packet);
	else
		write_filtered(copy, packet);
	return NULL;
}

gboolean stream_copy(struct stream_reader *reader, const struct filter *filter,
		     struct profile *profile, struct encoder *encoder, GError **error)
{
	g_autoptr(builder) builder = builder_new(profile, filter, PROFILE_BRIEF);
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	g_autoptr(GArray) roles = g_array_new(FALSE, TRUE, sizeof(enum role));
	g_autoptr(GHashTable) waiters =
		g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
	struct copy copy = { .filter = filter,
			     .builder = builder,
			     .encoder = encoder,
			     .columns = sample_columns_new(0),
			     .events = event_columns_new(),
			     .roles = roles,
			     .waiters = waiters,
			     .held = G_QUEUE_INIT,
			     .bytes = bytes };

	GError *failure = NULL;
	for (const Profd__V1__Packet *packet; !failure && !encoder_has_failed(encoder) &&
					      (packet = stream_reader_next(reader, &failure));) {
		const char *fault = copy_packet(&copy, packet, profile);
		if (fault)
			stream_reader_blame(reader, fault, &failure);
		else if (packet->kind_case == PROFD__V1__PACKET__KIND_WATERMARK)
			encoder_flush(encoder, &failure);
	}
	/* After damage too: on standard output, what came before it is still of use. */
	release_held(&copy, 0);
	if (encoder_flush(encoder, failure ? NULL : &failure) && !failure) {
		builder_settle(builder);
		profile->was_cut |= stream_reader_was_cut(reader);
	}
	sample_columns_free(copy.columns);
	event_columns_free(copy.events);
	if (failure)
		g_propagate_error(error, failure);
	return !failure;
}
