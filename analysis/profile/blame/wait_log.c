/* An excerpt copies each definition to a writer, whose packets fill the log's segment. */
#include "analysis/profile/blame/wait_log.h"

#include "analysis/profile/blame_markers.h"
#include "proto/wake_batch.h"

static void take_own_packet(const Profd__V1__Packet *packet, void *data)
{
	struct wait_log *log = data;
	if (!log->fault && packet->kind_case == PROFD__V1__PACKET__KIND_DEFINITIONS)
		log->fault = segment_define(log->segment, packet->definitions);
	if (!log->fault && packet->kind_case == PROFD__V1__PACKET__KIND_NAMES)
		log->fault = segment_name(log->segment, packet->names);
}

struct wait_log *wait_log_new(const char *kernel_release)
{
	struct wait_log *log = g_new(struct wait_log, 1);
	*log = (struct wait_log){
		.segment = segment_new(),
		.writer = stream_writer_new(take_own_packet, log),
		.ticks = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
		.waits = g_array_new(FALSE, FALSE, sizeof(struct thread_sample)),
		.awake = g_array_new(FALSE, FALSE, sizeof(struct thread_sample)),
		.wakes = g_array_new(FALSE, FALSE, sizeof(struct logged_wake)),
		.counted = g_array_new(FALSE, FALSE, sizeof(struct counted_wait)),
	};
	log->segment->kernel_release = kernel_release;
	log->segment->keeps_commands = true;
	blob_table_init(&log->shapes);
	return log;
}

void wait_log_free(struct wait_log *log)
{
	g_clear_pointer(&log->excerpt, excerpt_free);
	stream_writer_free(log->writer);
	segment_free(log->segment);
	GArray *arrays[] = { log->ticks, log->waits, log->awake, log->wakes, log->counted };
	for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
		g_array_unref(arrays[i]);
	blob_table_clear(&log->shapes);
	g_free(log);
}

void wait_log_start_segment(struct wait_log *log, const struct segment *source)
{
	log->excerpt = excerpt_new(source, log->writer, false);
}

void wait_log_follow(struct wait_log *log, const Profd__V1__Packet *packet)
{
	excerpt_follow(log->excerpt, packet);
}

void wait_log_end_segment(struct wait_log *log)
{
	excerpt_catch_up(log->excerpt);
	g_clear_pointer(&log->excerpt, excerpt_free);
}

static void add_thread_sample(GArray *to, const struct stream_sample *copy)
{
	struct thread_sample sample = {
		.key = { copy->time, copy->thread },
		.thread = copy->thread,
		.stack = copy->stack,
		.wait_object = copy->wait_object,
		.count = copy->count,
		.state = sample_state(copy->state, copy->gil),
		.holds_gil = copy->gil == PROFD__V1__GIL_STATE__GIL_STATE_HELD,
	};
	g_array_append_val(to, sample);
}

void wait_log_see(struct wait_log *log, const struct stream_sample *sample)
{
	struct stream_sample copy = excerpt_copy_sample(log->excerpt, sample);
	add_thread_sample(log->waits, &copy);
}

void wait_log_count(struct wait_log *log, const struct stream_sample *sample)
{
	struct stream_sample copy = excerpt_copy_sample(log->excerpt, sample);
	uint32_t shape[] = { copy.thread,      copy.stack, copy.label_set, copy.system_call,
			     copy.wait_object, copy.state, copy.gil };
	struct counted_wait wait = { copy.time, copy.weight, copy.count,
				     blob_table_intern(&log->shapes, shape, sizeof(shape), NULL) };
	g_array_append_val(log->counted, wait);
}

struct stream_sample wait_log_counted(const struct wait_log *log, guint index)
{
	const struct counted_wait *wait = &g_array_index(log->counted, struct counted_wait, index);
	const uint32_t *shape = (const void *)blob_table_get(&log->shapes, wait->shape)->data;
	return (struct stream_sample){ .time = wait->time,
				       .weight = wait->weight,
				       .count = wait->count,
				       .thread = shape[0],
				       .stack = shape[1],
				       .label_set = shape[2],
				       .system_call = shape[3],
				       .wait_object = shape[4],
				       .state = shape[5],
				       .gil = shape[6] };
}

static void add_entry(struct wait_log *log, const struct wake_entry *entry)
{
	uint64_t time = entry->sample.time;
	struct logged_wake wake = { { time - MIN(entry->time_since_seen, time),
				      entry->sample.thread },
				    time,
				    entry->waker };
	/* From a newer writer. */
	if ((uint32_t)wake.waker.kind > WAKER(INTERRUPT))
		wake.waker.kind = WAKER(UNKNOWN);
	if (entry->type == ENTRY_TICK)
		g_array_append_val(log->ticks, time);
	else if (entry->type == ENTRY_AWAKE)
		add_thread_sample(log->awake, &entry->sample);
	else
		g_array_append_val(log->wakes, wake);
}

void wait_log_add_wakes(struct wait_log *log, const Profd__V1__WakeBatch *batch,
			struct time_window window)
{
	struct wake_cursor cursor;
	wake_cursor_start(&cursor, batch);
	while (wake_cursor_step(&cursor)) {
		if (!time_window_holds_entry(window, &cursor.entry))
			continue;
		struct wake_entry copy = excerpt_copy_wake_entry(log->excerpt, &cursor.entry);
		add_entry(log, &copy);
	}
}

bool wait_log_flush(struct wait_log *log)
{
	stream_flush(log->writer, 0);
	return !log->fault;
}

size_t wait_log_size(const struct wait_log *log)
{
	size_t entries = (size_t)log->ticks->len + log->waits->len + log->awake->len +
			 log->wakes->len + log->counted->len;
	return entries * sizeof(struct thread_sample) + stream_definitions_size(log->writer);
}
