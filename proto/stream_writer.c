/* Decides when each packet is written, so that a definition always precedes its first use. */
#include "proto/stream_writer.h"

#include <string.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "proto/definitions.h"
#include "proto/event_batch.h"
#include "proto/hit_batch.h"
#include "proto/name_batch.h"
#include "proto/sample_batch.h"
#include "proto/stream_format.h"
#include "proto/wake_batch.h"

/* Past this, definitions are written without waiting for a flush. */
#define FULL_DEFINITIONS_SIZE (256u << 10)
/* What a reader keeps for a mapping, a process or a thread, roughly. */
#define RECORD_SIZE 128

struct stream_writer {
	packet_handler *handler;
	void *data;
	struct definitions definitions;
	struct sample_columns *samples;
	/* Each NULL until it is needed. */
	struct wake_columns *wakes;
	struct hit_columns *hits;
	struct event_columns *events;
	struct name_columns *names;
	/* Of Profd__V1__Loss, which own their causes. */
	GArray *losses;
	/* The latest time seen, which stamps losses and notes. */
	uint64_t time;
	bool has_begun;
};

static void clear_loss(void *loss)
{
	g_free(((Profd__V1__Loss *)loss)->cause);
}

static uint32_t number_string(void *stream, const char *text)
{
	return stream_intern_string(stream, text);
}

struct stream_writer *stream_writer_new(packet_handler *handler, void *data)
{
	struct stream_writer *stream = g_new0(struct stream_writer, 1);
	stream->handler = handler;
	stream->data = data;
	definitions_init(&stream->definitions);
	stream->samples = sample_columns_new(0);
	stream->events = event_columns_new();
	stream->names = name_columns_new(number_string, stream);
	stream->losses = g_array_new(FALSE, FALSE, sizeof(Profd__V1__Loss));
	g_array_set_clear_func(stream->losses, clear_loss);
	return stream;
}

void stream_writer_free(struct stream_writer *stream)
{
	definitions_clear(&stream->definitions);
	g_free(stream->samples);
	g_clear_pointer(&stream->wakes, wake_columns_free);
	g_clear_pointer(&stream->hits, hit_columns_free);
	event_columns_free(stream->events);
	name_columns_free(stream->names);
	g_array_unref(stream->losses);
	g_free(stream);
}

static void free_kernel_event(void *event)
{
	g_free(((Profd__V1__KernelEvent *)event)->name);
	g_free(event);
}

static GPtrArray *kernel_event_messages(const struct stream_settings *settings)
{
	GPtrArray *messages = g_ptr_array_new_with_free_func(free_kernel_event);
	for (size_t i = 0; i < settings->kernel_event_count; i++) {
		Profd__V1__KernelEvent event = PROFD__V1__KERNEL_EVENT__INIT;
		event.name = definitions_clean_text(settings->kernel_events[i].name);
		event.kind = settings->kernel_events[i].kind;
		event.unit = settings->kernel_events[i].unit;
		g_ptr_array_add(messages, g_memdup2(&event, sizeof(event)));
	}
	return messages;
}

void stream_begin(struct stream_writer *stream, const struct stream_settings *settings,
		  uint64_t start_time)
{
	g_autofree char *target = definitions_clean_text(settings->target);
	Profd__V1__Settings message = PROFD__V1__SETTINGS__INIT;
	message.collector = (char *)settings->collector;
	message.mode = settings->mode;
	message.frequency = settings->frequency;
	message.period = settings->frequency ? SECOND / settings->frequency : 0;
	message.max_depth = settings->max_depth;
	message.unwind = (char *)settings->unwind;
	message.register_names = (char **)settings->register_names;
	message.target = target;
	message.tasks = settings->has_tasks;
	message.event_groups = (char **)settings->event_groups;
	message.n_event_groups = message.event_groups ? g_strv_length(message.event_groups) : 0;
	g_autoptr(GPtrArray) kernel_events = kernel_event_messages(settings);
	message.kernel_events = (Profd__V1__KernelEvent **)kernel_events->pdata;
	message.n_kernel_events = kernel_events->len;
	if (message.register_names) {
		message.n_register_names = g_strv_length(message.register_names);
		g_free(stream->samples);
		stream->samples = sample_columns_new(message.n_register_names);
	}

	struct utsname system;
	uname(&system);
	g_autofree char *host = definitions_clean_text(system.nodename);
	g_autofree char *release = definitions_clean_text(system.release);
	Profd__V1__Header header = PROFD__V1__HEADER__INIT;
	header.magic = STREAM_MAGIC;
	header.version = STREAM_VERSION;
	header.profd_version = PROFD_VERSION;
	header.architecture = system.machine;
	header.host = host;
	header.kernel_release = release;
	header.clock = "CLOCK_MONOTONIC";
	header.start_time = stream->time = start_time;
	header.start_unix_time = clock_read(CLOCK_REALTIME) - (clock_now() - start_time);
	header.settings = &message;
	stream->has_begun = true;
	stream->handler(STREAM_PACKET(HEADER, header, &header), stream->data);
}

static void write_definitions(struct stream_writer *stream)
{
	definitions_write(&stream->definitions, stream->handler, stream->data);
}

/* Follows each definition, to bound the packet. Passes @id on. */
static inline uint32_t defined(struct stream_writer *stream, uint32_t id)
{
	if (G_UNLIKELY(definitions_waiting_size(&stream->definitions) >= FULL_DEFINITIONS_SIZE))
		write_definitions(stream);
	return id;
}

uint32_t stream_intern_string(struct stream_writer *stream, const char *text)
{
	return defined(stream, definitions_intern_string(&stream->definitions, text));
}

uint32_t stream_intern_frame(struct stream_writer *stream, Profd__V1__FrameKind kind,
			     uint32_t mapping, uint64_t offset, bool *is_new)
{
	return defined(stream, definitions_intern_frame(&stream->definitions, kind, mapping, offset,
							is_new));
}

uint32_t stream_intern_stack(struct stream_writer *stream, uint32_t parent, uint32_t frame)
{
	return defined(stream, key_table_intern_child(&stream->definitions.stacks, parent, frame));
}

uint32_t stream_intern_label_set(struct stream_writer *stream, const uint32_t *keys,
				 const uint32_t *values, size_t count, uint32_t span)
{
	return defined(stream, definitions_intern_label_set(&stream->definitions, keys, values,
							    count, span));
}

uint32_t stream_intern_event_type(struct stream_writer *stream,
				  const struct stream_event_type *type)
{
	bool is_new;
	uint32_t id = definitions_intern_event_type(&stream->definitions, type, &is_new);
	if (is_new)
		event_columns_define(stream->events, id, type);
	return defined(stream, id);
}

uint32_t stream_define_mapping(struct stream_writer *stream, const struct stream_mapping *mapping)
{
	return defined(stream, definitions_add_mapping(&stream->definitions, mapping));
}

uint32_t stream_define_process(struct stream_writer *stream, uint32_t id,
			       const struct stream_process *process)
{
	return defined(stream, definitions_add_process(&stream->definitions, id, process));
}

uint32_t stream_define_thread(struct stream_writer *stream, uint32_t id,
			      const struct stream_thread *thread)
{
	return defined(stream, definitions_add_thread(&stream->definitions, id, thread));
}

uint32_t stream_define_wait_object(struct stream_writer *stream, uint32_t id,
				   const struct stream_wait_object *object)
{
	return defined(stream, definitions_add_wait_object(&stream->definitions, id, object));
}

static void write_wakes(struct stream_writer *stream)
{
	write_definitions(stream);
	if (stream->wakes)
		wake_columns_write(stream->wakes, stream->handler, stream->data);
}

static void write_samples(struct stream_writer *stream)
{
	write_wakes(stream);
	Profd__V1__SampleBatch batch;
	if (sample_columns_take(stream->samples, &batch))
		stream->handler(STREAM_PACKET(SAMPLE_HITS, sample_hits, &batch), stream->data);
}

void stream_add_sample(struct stream_writer *stream, const struct stream_sample *sample)
{
	stream->time = MAX(stream->time, sample->time);
	if (sample_columns_add(stream->samples, sample))
		write_samples(stream);
}

void stream_add_wake_entry(struct stream_writer *stream, const struct wake_entry *entry)
{
	stream->wakes = stream->wakes ?: wake_columns_new();
	if (wake_columns_add(stream->wakes, entry))
		write_wakes(stream);
}

static void write_hits(struct stream_writer *stream, uint64_t start_time, uint64_t end_time)
{
	if (!stream->hits)
		return;
	write_definitions(stream);
	hit_columns_write(stream->hits, start_time, end_time, stream->handler, stream->data);
}

void stream_add_hit(struct stream_writer *stream, const struct stream_sample *hit)
{
	stream->time = MAX(stream->time, hit->time);
	stream->hits = stream->hits ?: hit_columns_new();
	if (hit_columns_add(stream->hits, hit))
		write_hits(stream, 0, 0);
}

void stream_add_kernel_count(struct stream_writer *stream, const Profd__V1__KernelCount *count)
{
	stream->hits = stream->hits ?: hit_columns_new();
	hit_columns_add_count(stream->hits, count);
}

void stream_end_reading(struct stream_writer *stream, uint64_t start_time, uint64_t end_time)
{
	/* Before the header, its counts wait for the next one. */
	if (stream->has_begun)
		write_hits(stream, start_time, end_time);
}

static void write_events(struct stream_writer *stream)
{
	write_definitions(stream);
	event_columns_write(stream->events, stream->handler, stream->data);
}

void stream_add_event(struct stream_writer *stream, const struct stream_event *event)
{
	stream->time = MAX(stream->time, event->time);
	if (G_UNLIKELY(!event_columns_admit(stream->events, event)))
		write_events(stream);
	event_columns_add(stream->events, event);
}

size_t stream_add_rows(struct stream_writer *stream, const struct stream_rows *rows,
		       const uint64_t **words)
{
	size_t count = 0;
	while (*words < rows->end && rows->types[**words % STREAM_ROW_KEYS]) {
		size_t added = event_columns_add_rows(stream->events, rows, words);
		stream->time = MAX(stream->time, event_columns_last_time(stream->events));
		if (!added)
			write_events(stream);
		count += added;
	}
	return count;
}

static void write_names(struct stream_writer *stream)
{
	Profd__V1__Names names;
	if (!name_columns_view(stream->names, &names))
		return;
	write_definitions(stream);
	stream->handler(STREAM_PACKET(NAMES, names, &names), stream->data);
	name_columns_empty(stream->names);
}

void stream_name_frame(struct stream_writer *stream, uint32_t frame, enum name_source source,
		       const struct source_line *lines, size_t count)
{
	if (name_columns_add(stream->names, frame, source, lines, count))
		write_names(stream);
}

void stream_count_loss(struct stream_writer *stream, Profd__V1__LossUnit unit, const char *cause,
		       uint64_t count)
{
	if (!count)
		return;
	Profd__V1__Loss loss = PROFD__V1__LOSS__INIT;
	loss.unit = unit;
	loss.cause = definitions_clean_text(cause);
	loss.count = count;
	for (guint i = 0; i < stream->losses->len; i++) {
		Profd__V1__Loss *earlier = &g_array_index(stream->losses, Profd__V1__Loss, i);
		if (earlier->unit == unit && strcmp(earlier->cause, loss.cause) == 0) {
			earlier->count += count;
			clear_loss(&loss);
			return;
		}
	}
	g_array_append_val(stream->losses, loss);
}

void stream_add_note(struct stream_writer *stream, const char *text)
{
	g_autofree char *clean = definitions_clean_text(text);
	Profd__V1__Note note = PROFD__V1__NOTE__INIT;
	note.time = stream->time;
	note.text = clean;
	stream->handler(STREAM_PACKET(NOTE, note, &note), stream->data);
}

static void write_gathered(struct stream_writer *stream)
{
	write_samples(stream);
	write_hits(stream, 0, 0);
	write_events(stream);
	write_names(stream);
	for (guint i = 0; i < stream->losses->len; i++) {
		Profd__V1__Loss *loss = &g_array_index(stream->losses, Profd__V1__Loss, i);
		loss->time = stream->time;
		stream->handler(STREAM_PACKET(LOSS, loss, loss), stream->data);
	}
	g_array_set_size(stream->losses, 0);
}

void stream_flush(struct stream_writer *stream, uint64_t watermark)
{
	stream->time = MAX(stream->time, watermark);
	write_gathered(stream);
	Profd__V1__Watermark message = PROFD__V1__WATERMARK__INIT;
	message.time = watermark;
	stream->handler(STREAM_PACKET(WATERMARK, watermark, &message), stream->data);
}

size_t stream_stacks_size(const struct stream_writer *stream)
{
	return key_table_size(&stream->definitions.stacks);
}

void stream_forward(struct stream_writer *stream, const Profd__V1__Packet *packet)
{
	if (packet->kind_case == PROFD__V1__PACKET__KIND_WATERMARK) {
		stream_flush(stream, packet->watermark->time);
		return;
	}
	stream->handler(packet, stream->data);
}

size_t stream_definitions_size(const struct stream_writer *stream)
{
	const struct definitions *all = &stream->definitions;
	size_t records = (size_t)all->mapping_count + all->process_count + all->thread_count +
			 all->wait_object_count;
	return blob_table_size(&all->strings) + blob_table_size(&all->label_sets) +
	       blob_table_size(&all->event_type_keys) + key_table_size(&all->frames) +
	       stream_stacks_size(stream) + records * RECORD_SIZE;
}

void stream_reset(struct stream_writer *stream)
{
	write_gathered(stream);
	definitions_clear(&stream->definitions);
	definitions_init(&stream->definitions);
	Profd__V1__Reset reset = PROFD__V1__RESET__INIT;
	stream->handler(STREAM_PACKET(RESET, reset, &reset), stream->data);
}

void stream_end(struct stream_writer *stream, uint64_t time)
{
	stream_flush(stream, time);
	Profd__V1__End end = PROFD__V1__END__INIT;
	end.time = time;
	stream->handler(STREAM_PACKET(END, end, &end), stream->data);
}
