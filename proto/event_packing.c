/* Makes room for the worst case and writes in one pass, where protobuf-c first sizes each number.
 */

#include <string.h>

#include "proto/stream_format.h"

#define LONGEST_VARINT 10
/* A field's tag and its longest length. */
#define HEAD_ROOM 6

enum batch_field {
	BATCH_TIME_DELTAS = 1,
	BATCH_TABLE_INDEXES,
	BATCH_TABLES,
	BATCH_RUN_LENGTHS,
	BATCH_RUN_THREADS,
	BATCH_RUN_LABEL_SETS,
	BATCH_EARLIER,
};
enum table_field { TABLE_TYPE = 1, TABLE_COLUMNS };
enum column_field { COLUMN_FIELD_VALUES = 1, COLUMN_FIELD_DELTAS, COLUMN_FIELD_REALS };

static uint8_t *put_number(uint8_t *to, unsigned field, uint32_t value)
{
	if (!value)
		return to;
	*to = field << 3 | PROTOBUF_C_WIRE_TYPE_VARINT;
	return wire_put_varint(to + 1, value);
}

/* Heads the bytes from @start + HEAD_ROOM to @end, and moves them up to that head. */
static uint8_t *close_field(uint8_t *start, unsigned field, const uint8_t *end)
{
	size_t size = end - start - HEAD_ROOM;
	*start = field << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
	uint8_t *body = wire_put_varint(start + 1, size);
	memmove(body, start + HEAD_ROOM, size);
	return body + size;
}

static uint8_t *put_narrow(uint8_t *start, unsigned field, const uint32_t *values, size_t count)
{
	uint8_t *to = start + HEAD_ROOM;
	for (size_t i = 0; i < count; i++)
		to = wire_put_varint(to, values[i]);
	return count ? close_field(start, field, to) : start;
}

static uint8_t *put_wide(uint8_t *start, unsigned field, const uint64_t *values, size_t count)
{
	uint8_t *to = start + HEAD_ROOM;
	for (size_t i = 0; i < count; i++)
		to = wire_put_varint(to, values[i]);
	return count ? close_field(start, field, to) : start;
}

static uint8_t *put_signed(uint8_t *start, unsigned field, const int64_t *values, size_t count)
{
	uint8_t *to = start + HEAD_ROOM;
	for (size_t i = 0; i < count; i++)
		to = wire_put_varint(to, (uint64_t)values[i] << 1 ^ (uint64_t)(values[i] >> 63));
	return count ? close_field(start, field, to) : start;
}

static uint8_t *put_reals(uint8_t *start, unsigned field, const double *values, size_t count)
{
	G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);
	if (!count)
		return start;
	return close_field(start, field,
			   mempcpy(start + HEAD_ROOM, values, count * sizeof(*values)));
}

static uint8_t *put_column(uint8_t *start, const Profd__V1__EventColumn *column)
{
	uint8_t *to = start + HEAD_ROOM;
	to = put_wide(to, COLUMN_FIELD_VALUES, column->values, column->n_values);
	to = put_signed(to, COLUMN_FIELD_DELTAS, column->deltas, column->n_deltas);
	to = put_reals(to, COLUMN_FIELD_REALS, column->reals, column->n_reals);
	return close_field(start, TABLE_COLUMNS, to);
}

static uint8_t *put_table(uint8_t *start, const Profd__V1__EventTable *table)
{
	uint8_t *to = put_number(start + HEAD_ROOM, TABLE_TYPE, table->type);
	for (size_t i = 0; i < table->n_columns; i++)
		to = put_column(to, table->columns[i]);
	return close_field(start, BATCH_TABLES, to);
}

static uint8_t *put_batch(uint8_t *start, const Profd__V1__EventBatch *batch)
{
	uint8_t *to = start + HEAD_ROOM;
	to = put_signed(to, BATCH_TIME_DELTAS, batch->time_deltas, batch->n_time_deltas);
	to = put_narrow(to, BATCH_TABLE_INDEXES, batch->table_indexes, batch->n_table_indexes);
	for (size_t i = 0; i < batch->n_tables; i++)
		to = put_table(to, batch->tables[i]);
	to = put_narrow(to, BATCH_RUN_LENGTHS, batch->run_lengths, batch->n_run_lengths);
	to = put_narrow(to, BATCH_RUN_THREADS, batch->run_threads, batch->n_run_threads);
	to = put_narrow(to, BATCH_RUN_LABEL_SETS, batch->run_label_sets, batch->n_run_label_sets);
	to = put_number(to, BATCH_EARLIER, batch->earlier != 0);
	return close_field(start, PROFD__V1__PACKET__KIND_EVENTS, to);
}

/* Counts each number, each message and each of a message's fields. */
static size_t count_items(const ProtobufCMessage *message, size_t numbers, bool *has_unknown)
{
	*has_unknown |= message->n_unknown_fields > 0;
	return numbers + 1 + message->descriptor->n_fields;
}

bool event_packet_append(GByteArray *bytes, const Profd__V1__Packet *packet)
{
	if (packet->kind_case != PROFD__V1__PACKET__KIND_EVENTS)
		return false;
	const Profd__V1__EventBatch *batch = packet->events;
	bool has_unknown = false;
	size_t items =
		count_items(&packet->base, 0, &has_unknown) +
		count_items(&batch->base,
			    batch->n_time_deltas + batch->n_table_indexes + batch->n_run_lengths +
				    batch->n_run_threads + batch->n_run_label_sets,
			    &has_unknown);
	for (size_t i = 0; i < batch->n_tables; i++) {
		const Profd__V1__EventTable *table = batch->tables[i];
		items += count_items(&table->base, 0, &has_unknown);
		for (size_t field = 0; field < table->n_columns; field++) {
			const Profd__V1__EventColumn *column = table->columns[field];
			items += count_items(&column->base,
					     column->n_values + column->n_deltas + column->n_reals,
					     &has_unknown);
		}
	}
	if (has_unknown)
		return false;

	/* Apart from @bytes, which would keep all of this room. */
	g_autofree uint8_t *room = g_malloc(items * LONGEST_VARINT);
	uint8_t *end = close_field(room, STREAM_PACKET_FIELD, put_batch(room + HEAD_ROOM, batch));
	g_byte_array_append(bytes, room, end - room);
	return true;
}
