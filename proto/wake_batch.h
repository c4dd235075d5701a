/* Turns ticks, awake threads and wakes into the columns of a WakeBatch, and back. */
#pragma once

#include "proto/sample_batch.h"

struct wake_columns;

struct wake_columns *wake_columns_new(void);
void wake_columns_free(struct wake_columns *columns);

/* True when the columns are now full, and must be written before the next entry. */
bool wake_columns_add(struct wake_columns *columns, const struct wake_entry *entry);
/* Empties them into a packet, unless they are empty. */
void wake_columns_write(struct wake_columns *columns, packet_handler *handler, void *data);

struct wake_cursor {
	/* The entry that the last step reached. Its numbers are not checked. */
	struct wake_entry entry;

	const Profd__V1__WakeBatch *batch;
	struct sample_cursor awake;
	size_t next_tick, next_wake;
	uint64_t tick_time, wake_time;
};

/* False if the columns of @batch differ in length. */
bool wake_cursor_start(struct wake_cursor *cursor, const Profd__V1__WakeBatch *batch);
/* Gives the ticks, then the awake threads, then the wakes. */
bool wake_cursor_step(struct wake_cursor *cursor);
