/* The column layout of samples: deltas, and columns of zeros left out. */
#include "proto/sample_batch.h"

#include <string.h>

struct sample_columns {
	size_t count, register_count;
	struct stream_sample last;
	int64_t time_deltas[SAMPLE_BATCH_CAPACITY];
	int64_t ip_deltas[SAMPLE_BATCH_CAPACITY];
	int64_t sp_deltas[SAMPLE_BATCH_CAPACITY];
	int64_t fp_deltas[SAMPLE_BATCH_CAPACITY];
	int64_t wait_start_deltas[SAMPLE_BATCH_CAPACITY];
	uint64_t weights[SAMPLE_BATCH_CAPACITY];
	uint64_t durations[SAMPLE_BATCH_CAPACITY];
	uint64_t bytes[SAMPLE_BATCH_CAPACITY];
	uint32_t kernel_events[SAMPLE_BATCH_CAPACITY];
	uint32_t threads[SAMPLE_BATCH_CAPACITY];
	uint32_t stacks[SAMPLE_BATCH_CAPACITY];
	uint32_t counts[SAMPLE_BATCH_CAPACITY];
	uint32_t cpus[SAMPLE_BATCH_CAPACITY];
	uint32_t system_calls[SAMPLE_BATCH_CAPACITY];
	uint32_t wait_objects[SAMPLE_BATCH_CAPACITY];
	uint32_t task_counts[SAMPLE_BATCH_CAPACITY];
	uint32_t label_sets[SAMPLE_BATCH_CAPACITY];
	Profd__V1__ThreadState states[SAMPLE_BATCH_CAPACITY];
	Profd__V1__GilState gil_states[SAMPLE_BATCH_CAPACITY];
	uint64_t registers[];
};

struct sample_columns *sample_columns_new(size_t register_count)
{
	struct sample_columns *columns = g_malloc0(
		sizeof(*columns) + register_count * SAMPLE_BATCH_CAPACITY * sizeof(uint64_t));
	columns->register_count = register_count;
	return columns;
}

bool sample_columns_add(struct sample_columns *columns, const struct stream_sample *sample)
{
	size_t at = columns->count++;
	columns->time_deltas[at] = (int64_t)(sample->time - columns->last.time);
	columns->ip_deltas[at] = (int64_t)(sample->ip - columns->last.ip);
	columns->sp_deltas[at] = (int64_t)(sample->sp - columns->last.sp);
	columns->fp_deltas[at] = (int64_t)(sample->fp - columns->last.fp);
	columns->wait_start_deltas[at] = (int64_t)(sample->wait_start - columns->last.wait_start);
	columns->weights[at] = sample->weight;
	columns->threads[at] = sample->thread;
	columns->stacks[at] = sample->stack;
	columns->counts[at] = sample->count;
	columns->cpus[at] = (uint32_t)sample->cpu + 1;
	columns->system_calls[at] = sample->system_call;
	columns->wait_objects[at] = sample->wait_object;
	columns->task_counts[at] = sample->task_count;
	columns->label_sets[at] = sample->label_set;
	columns->states[at] = sample->state;
	columns->gil_states[at] = sample->gil;
	columns->kernel_events[at] = sample->kernel_event;
	columns->durations[at] = sample->duration;
	columns->bytes[at] = sample->bytes;
	for (size_t i = 0; i < columns->register_count; i++)
		columns->registers[at * columns->register_count + i] =
			sample->registers ? sample->registers[i] : 0;
	columns->last = *sample;
	return columns->count == SAMPLE_BATCH_CAPACITY;
}

bool column_is_all_zeros(const void *column, size_t size)
{
	const char *bytes = column;
	return size == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0);
}

bool sample_columns_take(struct sample_columns *columns, Profd__V1__SampleBatch *batch)
{
	size_t count = columns->count;
	profd__v1__sample_batch__init(batch);
#define TAKE(name, length)                                                              \
	if (!column_is_all_zeros(columns->name, (length) * sizeof(columns->name[0]))) { \
		batch->name = columns->name;                                            \
		batch->n_##name = (length);                                             \
	}
	TAKE(time_deltas, count)
	TAKE(threads, count)
	TAKE(stacks, count)
	TAKE(weights, count)
	TAKE(counts, count)
	TAKE(ip_deltas, count)
	TAKE(sp_deltas, count)
	TAKE(fp_deltas, count)
	TAKE(wait_start_deltas, count)
	TAKE(cpus, count)
	TAKE(states, count)
	TAKE(gil_states, count)
	TAKE(system_calls, count)
	TAKE(wait_objects, count)
	TAKE(task_counts, count)
	TAKE(label_sets, count)
	TAKE(kernel_events, count)
	TAKE(durations, count)
	TAKE(bytes, count)
	TAKE(registers, count * columns->register_count)
#undef TAKE
	columns->count = 0;
	columns->last = (struct stream_sample){ 0 };
	return count > 0;
}

bool sample_cursor_start(struct sample_cursor *cursor, const Profd__V1__SampleBatch *batch,
			 size_t register_count)
{
	const size_t lengths[] = {
		batch->n_time_deltas,	batch->n_threads,
		batch->n_stacks,	batch->n_weights,
		batch->n_counts,	batch->n_ip_deltas,
		batch->n_sp_deltas,	batch->n_fp_deltas,
		batch->n_cpus,		batch->n_states,
		batch->n_system_calls,	batch->n_label_sets,
		batch->n_gil_states,	batch->n_wait_start_deltas,
		batch->n_wait_objects,	batch->n_task_counts,
		batch->n_kernel_events, batch->n_durations,
		batch->n_bytes,
	};
	size_t length = 0;
	for (size_t i = 0; i < G_N_ELEMENTS(lengths); i++) {
		if (length && lengths[i] && lengths[i] != length)
			return false;
		length = MAX(length, lengths[i]);
	}
	*cursor = (struct sample_cursor){ .batch = batch,
					  .register_count = register_count,
					  .length = length };
	return !batch->n_registers || batch->n_registers == length * register_count;
}

bool sample_cursor_step(struct sample_cursor *cursor)
{
	if (cursor->next == cursor->length)
		return false;
	const Profd__V1__SampleBatch *batch = cursor->batch;
	struct stream_sample *sample = &cursor->sample;
	size_t at = cursor->next++;
#define CELL(name) (batch->n_##name ? batch->name[at] : 0)
	sample->time += (uint64_t)CELL(time_deltas);
	sample->ip += (uint64_t)CELL(ip_deltas);
	sample->sp += (uint64_t)CELL(sp_deltas);
	sample->fp += (uint64_t)CELL(fp_deltas);
	sample->wait_start += (uint64_t)CELL(wait_start_deltas);
	sample->weight = CELL(weights);
	sample->thread = CELL(threads);
	sample->stack = CELL(stacks);
	sample->count = CELL(counts);
	sample->cpu = (int32_t)(CELL(cpus) - 1);
	sample->state = CELL(states);
	sample->gil = CELL(gil_states);
	sample->system_call = CELL(system_calls);
	sample->wait_object = CELL(wait_objects);
	sample->task_count = CELL(task_counts);
	sample->label_set = CELL(label_sets);
	sample->kernel_event = CELL(kernel_events);
	sample->duration = CELL(durations);
	sample->bytes = CELL(bytes);
#undef CELL
	sample->registers =
		batch->n_registers ? batch->registers + at * cursor->register_count : NULL;
	return true;
}
