/* Walks the events of an EventBatch. */
#pragma once

#include "proto/event_batch.h"

/* A number, a delta or the bits of a real. */
typedef uint64_t __attribute__((may_alias)) event_cell;

struct column_cursor {
	enum column_form form;
	const Profd__V1__EventColumn *column;
	/* A row's value is its cell plus these bits of the value before: all for deltas, else none.
	 */
	const event_cell *cells;
	uint64_t carried_bits, value;
	/* An array column's elements, and those of them that are still to come. */
	uint64_t *elements;
	const uint64_t *next_element;
};

struct table_cursor {
	uint32_t type;
	bool has_rare_columns;
	size_t field_count, length, next;
	struct column_cursor *columns;
};

typedef struct event_cursor {
	/* The event that the last step reached. Its type and sizes are checked; its thread, label
	 * set, strings and stacks are not. */
	struct stream_event event;

	const Profd__V1__EventBatch *batch;
	struct table_cursor *tables;
	size_t next, next_run, end_of_run;
} event_cursor;

/* @types are indexed by their numbers, and must outlive the cursor. Returns NULL, or a few static
 * words on what is wrong with @batch. */
const char *event_cursor_start(struct event_cursor *cursor, const Profd__V1__EventBatch *batch,
			       const struct stream_event_type *types, size_t type_count);
void event_cursor_clear(struct event_cursor *cursor);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(event_cursor, event_cursor_clear)

/* Does nothing until @next has reached @end_of_run. False at the batch's end. */
bool event_cursor_enter_run(struct event_cursor *cursor);
void event_cursor_read_rare_columns(struct event_cursor *cursor, struct table_cursor *table);

static inline void event_cursor_step_in_run(struct event_cursor *cursor)
{
	const Profd__V1__EventBatch *batch = cursor->batch;
	size_t at = cursor->next++;
	struct table_cursor *table =
		&cursor->tables[batch->n_table_indexes ? batch->table_indexes[at] : 0];
	cursor->event.time += (uint64_t)batch->time_deltas[at];
	cursor->event.type = table->type;
	size_t row = table->next++, field_count = table->field_count;
	for (size_t i = 0; i < field_count; i++) {
		struct column_cursor *column = &table->columns[i];
		column->value = (column->value & column->carried_bits) + column->cells[row];
		cursor->event.fields[i] = column->value;
	}
	if (G_UNLIKELY(table->has_rare_columns))
		event_cursor_read_rare_columns(cursor, table);
}
