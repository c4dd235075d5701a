/* Turns events into the columns of an EventBatch. */
#pragma once

#include "proto/stream_writer.h"

struct event_columns *event_columns_new(void);
void event_columns_free(struct event_columns *columns);

/* Tells the columns the fields of the next type, which has the number @type. */
void event_columns_define(struct event_columns *columns, uint32_t type,
			  const struct stream_event_type *definition);

/* Whether @event may join the events that are there. If not, they must be taken first. */
bool event_columns_admit(const struct event_columns *columns, const struct stream_event *event);
void event_columns_add(struct event_columns *columns, const struct stream_event *event);

/* As stream_add_rows(), but also stops at a row that may not join. */
size_t event_columns_add_rows(struct event_columns *columns, const struct stream_rows *rows,
			      const uint64_t **words);
/* Of the event that was added last. */
uint64_t event_columns_last_time(const struct event_columns *columns);

/* Hands the events, if there are any, to @handler in one packet. */
void event_columns_write(struct event_columns *columns, packet_handler *handler, void *data);

/* Which of an EventColumn's lists hold a type's values. */
enum column_form { COLUMN_VALUES, COLUMN_DELTAS, COLUMN_REALS, COLUMN_ARRAYS, COLUMN_UNKNOWN };
enum column_form column_form_of(Profd__V1__FieldType type);
