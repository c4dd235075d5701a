/* Gathers the hits of kernel events and the kernel's counts into a HitBatch. */
#pragma once

#include "proto/sample_batch.h"

struct hit_columns;

struct hit_columns *hit_columns_new(void);
void hit_columns_free(struct hit_columns *columns);

/* True when the columns are now full, and must be written before the next hit. */
bool hit_columns_add(struct hit_columns *columns, const struct stream_sample *hit);
void hit_columns_add_count(struct hit_columns *columns, const Profd__V1__KernelCount *count);

/* Empties them into a packet, with a reading unless @end_time is 0. Writes nothing where there is
 * nothing to tell. */
void hit_columns_write(struct hit_columns *columns, uint64_t start_time, uint64_t end_time,
		       packet_handler *handler, void *data);

/* Starts @cursor on the hits of @batch. False if their columns differ in length. */
bool hit_cursor_start(struct sample_cursor *cursor, const Profd__V1__HitBatch *batch);
uint64_t hit_batch_length(const Profd__V1__HitBatch *batch);
