/* Keeps packed packets in two queues. Batches of samples and events expire by age. What they refer
 * to stays until a reset, which the stream's writer makes before that grows large. */
#include "daemon/recording/window.h"

#include <errno.h>
#include <profd/agent.h>
#include <stdio.h>
#include <sys/mman.h>

#include "analysis/export/stream_copy.h"
#include "base/clock.h"
#include "base/text/figures.h"
#include "daemon/recording/name_events.h"
#include "proto/stream_format.h"

struct entry {
	uint64_t number, time;
	/* It holds the names among the events of the batch with its number, for when that is gone.
	 */
	bool is_stand_in;
	GBytes *bytes;
};

struct queue {
	GQueue entries;
	size_t size;
};

struct window {
	uint64_t span, count, end_time;
	Profd__V1__Packet *header;
	struct queue batches, lasting;
	/* The numbers of the resets among the lasting entries. */
	GQueue resets;
	/* As name_events_follow() keeps it. */
	GArray *is_naming;
	/* The time up to which batches were dropped for lack of room. */
	uint64_t overflow_time;
	/* The number of the type mapping_sample, or 0; and when a batch last had one that depends
	 * on an earlier range. */
	uint32_t mapping_type;
	uint64_t remapping_time;
};

struct window_cut {
	GPtrArray *packets;
	/* From its header's time to its end. */
	uint64_t length;
};

static GBytes *pack(const Profd__V1__Packet *packet)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	stream_append_packet(bytes, packet);
	/* A copy, since the array has grown by doubling. */
	return g_bytes_new(bytes->data, bytes->len);
}

static size_t entry_size(const struct entry *entry)
{
	const size_t bookkeeping = 160;
	return g_bytes_get_size(entry->bytes) + bookkeeping;
}

static void entry_free(void *data)
{
	g_bytes_unref(((struct entry *)data)->bytes);
	g_free(data);
}

static void push(struct queue *queue, struct entry entry, const Profd__V1__Packet *packet)
{
	entry.bytes = pack(packet);
	queue->size += entry_size(&entry);
	g_queue_push_tail(&queue->entries, g_memdup2(&entry, sizeof(entry)));
}

static const struct entry *oldest(const struct queue *queue)
{
	return queue->entries.head ? queue->entries.head->data : NULL;
}

static void drop_oldest(struct queue *queue)
{
	queue->size -= entry_size(oldest(queue));
	entry_free(g_queue_pop_head(&queue->entries));
}

struct window *window_new(uint64_t span)
{
	struct window *window = g_new0(struct window, 1);
	window->span = span;
	window->is_naming = g_array_new(FALSE, FALSE, sizeof(bool));
	return window;
}

void window_free(struct window *window)
{
	g_clear_pointer(&window->header, message_free);
	g_queue_clear_full(&window->batches.entries, entry_free);
	g_queue_clear_full(&window->lasting.entries, entry_free);
	g_queue_clear(&window->resets);
	g_array_unref(window->is_naming);
	g_free(window);
}

static uint64_t first_batch(const struct window *window)
{
	return oldest(&window->batches) ? oldest(&window->batches)->number : UINT64_MAX;
}

static void expire(struct window *window, uint64_t now)
{
	for (const struct entry *batch; (batch = oldest(&window->batches));) {
		bool is_old = now - batch->time > window->span + WINDOW_SLACK;
		/* Dropping batches is also what frees the definitions before a reset. */
		if (!is_old && window->batches.size <= WINDOW_BYTES &&
		    (window->lasting.size <= WINDOW_BYTES || !window->resets.length ||
		     GPOINTER_TO_SIZE(window->resets.head->data) < batch->number))
			break;
		if (!is_old)
			window->overflow_time = batch->time;
		drop_oldest(&window->batches);
	}
	while (window->resets.length &&
	       GPOINTER_TO_SIZE(window->resets.head->data) < first_batch(window)) {
		uint64_t reset = GPOINTER_TO_SIZE(g_queue_pop_head(&window->resets));
		while (oldest(&window->lasting) && oldest(&window->lasting)->number <= reset)
			drop_oldest(&window->lasting);
	}
}

static void keep_stand_in(const Profd__V1__Packet *packet, void *data)
{
	struct window *window = data;
	if (window->lasting.size <= WINDOW_BYTES)
		push(&window->lasting, (struct entry){ window->count, .is_stand_in = true },
		     packet);
}

static void find_mapping_type(struct window *window, const Profd__V1__Definitions *definitions)
{
	size_t earlier = window->is_naming->len - definitions->n_event_types;
	for (size_t i = 0; i < definitions->n_event_types; i++)
		if (g_str_equal(definitions->event_types[i]->name, "mapping_sample"))
			window->mapping_type = earlier + i + 1;
}

static bool changes_earlier_range(const struct window *window, const Profd__V1__EventBatch *batch)
{
	const size_t action_field = 2;
	for (size_t i = 0; i < batch->n_tables; i++) {
		const Profd__V1__EventTable *table = batch->tables[i];
		if (table->type != window->mapping_type || table->n_columns <= action_field)
			continue;
		const Profd__V1__EventColumn *actions = table->columns[action_field];
		for (size_t row = 0; row < actions->n_values; row++)
			if (actions->values[row] != PROFD_MAPPING_WRITABLE)
				return true;
	}
	return false;
}

void window_add(struct window *window, const Profd__V1__Packet *packet, uint64_t now)
{
	struct entry entry = { .number = ++window->count, .time = now };
	Profd__V1__Reset reset = PROFD__V1__RESET__INIT;
	name_events_follow(window->is_naming, packet);
	switch (packet->kind_case) {
	case PROFD__V1__PACKET__KIND_HEADER:
	case PROFD__V1__PACKET__KIND_RESET:
		window->mapping_type = 0;
		if (!window->header) {
			window->header = message_copy(&packet->base);
			return;
		}
		push(&window->lasting, entry, STREAM_PACKET(RESET, reset, &reset));
		g_queue_push_tail(&window->resets, GSIZE_TO_POINTER(entry.number));
		break;
	case PROFD__V1__PACKET__KIND_END:
		window->end_time = packet->end->time;
		return;
	case PROFD__V1__PACKET__KIND_WATERMARK:
		break;
	case PROFD__V1__PACKET__KIND_EVENTS:
		name_events_extract(window->is_naming, packet->events, keep_stand_in, window);
		if (changes_earlier_range(window, packet->events))
			window->remapping_time = now;
		/* fall through */
	case PROFD__V1__PACKET__KIND_SAMPLE_HITS:
	case PROFD__V1__PACKET__KIND_WAKES:
	case PROFD__V1__PACKET__KIND_KERNEL_HITS:
	case PROFD__V1__PACKET__KIND_LOSS:
		push(&window->batches, entry, packet);
		break;
	case PROFD__V1__PACKET__KIND_DEFINITIONS:
		find_mapping_type(window, packet->definitions);
		/* fall through */
	default:
		push(&window->lasting, entry, packet);
	}
	expire(window, now);
}

/* The filter takes a start of 0 for none, so the header lies one nanosecond before the cut. */
static void add_header(struct window_cut *cut, const struct window *window, uint64_t start)
{
	Profd__V1__Header header = *window->header->header;
	header.start_unix_time += start - 1 - header.start_time;
	header.start_time = start - 1;
	g_ptr_array_add(cut->packets, pack(STREAM_PACKET(HEADER, header, &header)));
}

static void add_in_order(struct window_cut *cut, const struct window *window, uint64_t start)
{
	const GList *batches = window->batches.entries.head,
		    *lasting = window->lasting.entries.head;
	while (batches && ((const struct entry *)batches->data)->time < start)
		batches = batches->next;
	uint64_t first = batches ? ((const struct entry *)batches->data)->number : UINT64_MAX;
	for (;; lasting = lasting->next) {
		const struct entry *other = lasting ? lasting->data : NULL;
		for (; batches; batches = batches->next) {
			const struct entry *batch = batches->data;
			if (other && batch->number >= other->number)
				break;
			g_ptr_array_add(cut->packets, g_bytes_ref(batch->bytes));
		}
		if (!other)
			return;
		if (!other->is_stand_in || other->number < first)
			g_ptr_array_add(cut->packets, g_bytes_ref(other->bytes));
	}
}

struct window_cut *window_cut_new(const struct window *window, uint64_t end)
{
	if (!window->header)
		return NULL;
	end = end == UINT64_MAX ? window->end_time : end;
	uint64_t wanted =
		MAX(end - MIN(end, window->span), MAX(window->header->header->start_time, 1));
	uint64_t start = MIN(MAX(wanted, window->overflow_time), end - 1);
	struct window_cut *cut = g_new(struct window_cut, 1);
	*cut = (struct window_cut){ g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
				    end - start + 1 };
	add_header(cut, window, start);
	add_in_order(cut, window, start);

	Profd__V1__Note note = PROFD__V1__NOTE__INIT;
	g_autofree char *text =
		g_strdup_printf("the flight recorder's %zu MiB held only the last %s.\n"
				"Ask for fewer events, or a lower frequency.",
				WINDOW_BYTES >> 20, figure_time(end - start).text);
	note.time = end;
	note.text = text;
	if (start > wanted)
		g_ptr_array_add(cut->packets, pack(STREAM_PACKET(NOTE, note, &note)));
	note.text = "what mprotect or mremap added to a range from before these last seconds is "
		    "missing from mapped memory.\nRecord without --last to count it.";
	if (start > window->header->header->start_time && window->remapping_time >= start)
		g_ptr_array_add(cut->packets, pack(STREAM_PACKET(NOTE, note, &note)));
	Profd__V1__End last = PROFD__V1__END__INIT;
	last.time = end;
	g_ptr_array_add(cut->packets, pack(STREAM_PACKET(END, end, &last)));
	return cut;
}

void window_cut_free(struct window_cut *cut)
{
	g_ptr_array_unref(cut->packets);
	g_free(cut);
}

static struct stream_reader *open_as_stream(const struct window_cut *cut, GError **error)
{
	FILE *file = fdopen(memfd_create("profd-window", MFD_CLOEXEC), "w");
	for (guint i = 0; file && i < cut->packets->len; i++) {
		size_t size;
		const void *bytes = g_bytes_get_data(cut->packets->pdata[i], &size);
		fwrite(bytes, 1, size, file);
	}
	struct stream_reader *reader = NULL;
	if (file && fflush(file) == 0 && !ferror(file)) {
		g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fileno(file));
		reader = stream_reader_open(path, error);
	} else {
		g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno),
			    "cannot gather the last seconds: %s.\n"
			    "Raise profd's limits on memory and on the size of files.",
			    g_strerror(errno));
	}
	if (file)
		fclose(file);
	return reader;
}

gboolean window_cut_write(const struct window_cut *cut, const struct format *format,
			  struct encoder *encoder, struct profile *profile, GError **error)
{
	g_autoptr(stream_reader) reader = open_as_stream(cut, error);
	if (!reader)
		return FALSE;
	g_autoptr(filter) filter = filter_new();
	filter->frames = format->frames;
	filter->from = 1;
	filter->to = cut->length + 1;
	if (!format->write)
		return stream_copy(reader, filter, COPY_LAST_SECONDS, profile, encoder, error) &&
		       encoder_finish(encoder, error);
	g_autoptr(builder) builder = builder_new(profile, filter, format->detail);
	return builder_read(builder, reader, error) &&
	       format_write(format, profile, encoder, error) && encoder_finish(encoder, error);
}
