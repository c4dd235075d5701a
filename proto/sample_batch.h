/* Turns samples into the columns of a SampleBatch, and back. */
#pragma once

#include "proto/stream_writer.h"

/* Keeps a packet small, with every register kept too. */
#define SAMPLE_BATCH_CAPACITY 4096

/* For g_free(). */
struct sample_columns *sample_columns_new(size_t register_count);

/* True when the columns are now full, and must be taken before the next sample. */
bool sample_columns_add(struct sample_columns *columns, const struct stream_sample *sample);

/* Moves the samples to @batch, which is valid until the next one is added. False if none. */
bool sample_columns_take(struct sample_columns *columns, Profd__V1__SampleBatch *batch);

/* Such a column is left out. */
bool column_is_all_zeros(const void *column, size_t size);

struct sample_cursor {
	/* The sample that the last step reached. Its numbers are not checked. */
	struct stream_sample sample;

	const Profd__V1__SampleBatch *batch;
	size_t register_count, next, length;
};

/* False if the columns of @batch differ in length. */
bool sample_cursor_start(struct sample_cursor *cursor, const Profd__V1__SampleBatch *batch,
			 size_t register_count);
bool sample_cursor_step(struct sample_cursor *cursor);
