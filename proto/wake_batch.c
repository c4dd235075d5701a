/* The column layout of a WakeBatch, which is that of samples: deltas, and zeros left out. */
#include "proto/wake_batch.h"

#include "proto/stream_format.h"

#define CAPACITY SAMPLE_BATCH_CAPACITY

struct wake_columns {
	size_t tick_count, wake_count;
	uint64_t tick_time, wake_time;
	struct sample_columns *awake;
	int64_t tick_deltas[CAPACITY], time_deltas[CAPACITY];
	uint64_t times_since_seen[CAPACITY];
	uint32_t threads[CAPACITY], label_sets[CAPACITY];
	Profd__V1__WakerKind waker_kinds[CAPACITY];
	uint32_t waker_threads[CAPACITY], waker_label_sets[CAPACITY];
	uint32_t outsider_pids[CAPACITY], outsider_names[CAPACITY];
};

#define EACH_OPTIONAL_COLUMN(DO) \
	DO(times_since_seen)     \
	DO(threads)              \
	DO(label_sets)           \
	DO(waker_kinds)          \
	DO(waker_threads)        \
	DO(waker_label_sets)     \
	DO(outsider_pids)        \
	DO(outsider_names)

struct wake_columns *wake_columns_new(void)
{
	struct wake_columns *columns = g_new0(struct wake_columns, 1);
	columns->awake = sample_columns_new(0);
	return columns;
}

void wake_columns_free(struct wake_columns *columns)
{
	g_free(columns->awake);
	g_free(columns);
}

static int64_t take_delta(uint64_t *last, uint64_t time)
{
	int64_t delta = (int64_t)(time - *last);
	*last = time;
	return delta;
}

bool wake_columns_add(struct wake_columns *columns, const struct wake_entry *entry)
{
	const struct stream_sample *sample = &entry->sample;
	if (entry->type == ENTRY_AWAKE)
		return sample_columns_add(columns->awake, sample);
	if (entry->type == ENTRY_TICK) {
		columns->tick_deltas[columns->tick_count++] =
			take_delta(&columns->tick_time, sample->time);
		return columns->tick_count == CAPACITY;
	}
	size_t at = columns->wake_count++;
	columns->time_deltas[at] = take_delta(&columns->wake_time, sample->time);
	columns->times_since_seen[at] = entry->time_since_seen;
	columns->threads[at] = sample->thread;
	columns->label_sets[at] = sample->label_set;
	columns->waker_kinds[at] = entry->waker.kind;
	columns->waker_threads[at] = entry->waker.thread;
	columns->waker_label_sets[at] = entry->waker.label_set;
	columns->outsider_pids[at] = entry->waker.pid;
	columns->outsider_names[at] = entry->waker.name;
	return columns->wake_count == CAPACITY;
}

void wake_columns_write(struct wake_columns *columns, packet_handler *handler, void *data)
{
	Profd__V1__WakeBatch batch = PROFD__V1__WAKE_BATCH__INIT;
	Profd__V1__SampleBatch awake;
	if (sample_columns_take(columns->awake, &awake))
		batch.awake = &awake;
	batch.tick_deltas = columns->tick_deltas;
	batch.n_tick_deltas = columns->tick_count;
	batch.time_deltas = columns->time_deltas;
	size_t count = batch.n_time_deltas = columns->wake_count;
#define TAKE(name)                                                              \
	if (!column_is_all_zeros(columns->name, count * sizeof(*batch.name))) { \
		batch.name = columns->name;                                     \
		batch.n_##name = count;                                         \
	}
	EACH_OPTIONAL_COLUMN(TAKE)
#undef TAKE
	columns->tick_count = columns->wake_count = columns->tick_time = columns->wake_time = 0;
	if (batch.awake || batch.n_tick_deltas || count)
		handler(STREAM_PACKET(WAKES, wakes, &batch), data);
}

bool wake_cursor_start(struct wake_cursor *cursor, const Profd__V1__WakeBatch *batch)
{
	static const Profd__V1__SampleBatch none = PROFD__V1__SAMPLE_BATCH__INIT;
	*cursor = (struct wake_cursor){ .batch = batch };
	bool is_even = sample_cursor_start(&cursor->awake, batch->awake ?: &none, 0);
#define CHECK(name) is_even &= !batch->n_##name || batch->n_##name == batch->n_time_deltas;
	EACH_OPTIONAL_COLUMN(CHECK)
#undef CHECK
	return is_even;
}

bool wake_cursor_step(struct wake_cursor *cursor)
{
	const Profd__V1__WakeBatch *batch = cursor->batch;
	if (cursor->next_tick < batch->n_tick_deltas) {
		cursor->tick_time += (uint64_t)batch->tick_deltas[cursor->next_tick++];
		cursor->entry =
			(struct wake_entry){ .type = ENTRY_TICK, .sample.time = cursor->tick_time };
		return true;
	}
	if (sample_cursor_step(&cursor->awake)) {
		cursor->entry =
			(struct wake_entry){ .type = ENTRY_AWAKE, .sample = cursor->awake.sample };
		return true;
	}
	if (cursor->next_wake == batch->n_time_deltas)
		return false;
	size_t at = cursor->next_wake++;
	cursor->wake_time += (uint64_t)batch->time_deltas[at];
#define CELL(name) (batch->n_##name ? batch->name[at] : 0)
	cursor->entry = (struct wake_entry){
		.type = ENTRY_WAKE,
		.sample = { .time = cursor->wake_time,
			    .thread = CELL(threads),
			    .label_set = CELL(label_sets) },
		.time_since_seen = CELL(times_since_seen),
		.waker = { CELL(waker_kinds), CELL(waker_threads), CELL(waker_label_sets),
			   CELL(outsider_pids), CELL(outsider_names) },
	};
#undef CELL
	return true;
}
