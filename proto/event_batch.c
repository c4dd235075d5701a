/* Gathers events into one table for each type, with a column for each field. */
#include "proto/event_batch.h"

#include "proto/stream_format.h"

#define BATCH_CAPACITY 16384
/* With the largest array on top, a packet stays within the limit on its size. */
#define MOST_CELLS 65536

/* Values become deltas only when they are taken. */
struct column {
	/* For an array, its lengths. */
	uint64_t *cells;
	/* Of uint64_t; only for an array. */
	GArray *elements;
	enum column_form form;
};

struct table {
	uint32_t type, field_count, row_count, row_capacity;
	/* Its number in the present batch, from 1; 0 while it has no event there. */
	uint32_t number;
	struct column columns[];
};

struct event_columns {
	/* Of struct table: by type, and those of the present batch. */
	GPtrArray *tables, *used;
	size_t count, run_count, cell_count;
	bool are_earlier;
	uint64_t last_time;
	int64_t time_deltas[BATCH_CAPACITY];
	uint32_t table_indexes[BATCH_CAPACITY];
	uint32_t run_lengths[BATCH_CAPACITY];
	uint32_t run_threads[BATCH_CAPACITY];
	uint32_t run_label_sets[BATCH_CAPACITY];
};

enum column_form column_form_of(Profd__V1__FieldType type)
{
	switch (type) {
	case PROFD__V1__FIELD_TYPE__FIELD_TYPE_NUMBER:
	case PROFD__V1__FIELD_TYPE__FIELD_TYPE_BYTES:
	case PROFD__V1__FIELD_TYPE__FIELD_TYPE_DURATION:
	case PROFD__V1__FIELD_TYPE__FIELD_TYPE_STRING:
	case PROFD__V1__FIELD_TYPE__FIELD_TYPE_NAME:
	case PROFD__V1__FIELD_TYPE__FIELD_TYPE_STACK:
		return COLUMN_VALUES;
	case PROFD__V1__FIELD_TYPE__FIELD_TYPE_INTEGER:
	case PROFD__V1__FIELD_TYPE__FIELD_TYPE_ADDRESS:
	case PROFD__V1__FIELD_TYPE__FIELD_TYPE_HANDLE:
		return COLUMN_DELTAS;
	case PROFD__V1__FIELD_TYPE__FIELD_TYPE_REAL:
		return COLUMN_REALS;
	case PROFD__V1__FIELD_TYPE__FIELD_TYPE_ARRAY:
		return COLUMN_ARRAYS;
	default:
		return COLUMN_UNKNOWN;
	}
}

static void table_free(void *data)
{
	struct table *table = data;
	for (uint32_t i = 0; table && i < table->field_count; i++) {
		g_free(table->columns[i].cells);
		g_clear_pointer(&table->columns[i].elements, g_array_unref);
	}
	g_free(table);
}

struct event_columns *event_columns_new(void)
{
	struct event_columns *columns = g_new0(struct event_columns, 1);
	columns->tables = g_ptr_array_new_with_free_func(table_free);
	columns->used = g_ptr_array_new();
	return columns;
}

void event_columns_free(struct event_columns *columns)
{
	g_ptr_array_unref(columns->tables);
	g_ptr_array_unref(columns->used);
	g_free(columns);
}

void event_columns_define(struct event_columns *columns, uint32_t type,
			  const struct stream_event_type *definition)
{
	struct table *table =
		g_malloc0(sizeof(*table) + definition->field_count * sizeof(struct column));
	table->type = type;
	table->field_count = definition->field_count;
	for (uint32_t i = 0; i < table->field_count; i++) {
		table->columns[i].form = column_form_of(definition->fields[i].type);
		if (table->columns[i].form == COLUMN_ARRAYS)
			table->columns[i].elements = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	}
	/* After a reset, the numbers start again. */
	g_ptr_array_set_size(columns->tables, (gint)type);
	g_ptr_array_add(columns->tables, table);
}

bool event_columns_admit(const struct event_columns *columns, const struct stream_event *event)
{
	return !columns->count ||
	       (columns->count < BATCH_CAPACITY && columns->cell_count < MOST_CELLS &&
		columns->are_earlier == event->is_earlier);
}

static void join_run(struct event_columns *columns, uint32_t thread, uint32_t label_set,
		     size_t count)
{
	size_t run = columns->run_count - 1;
	if (!columns->run_count || columns->run_threads[run] != thread ||
	    columns->run_label_sets[run] != label_set) {
		run = columns->run_count++;
		columns->run_threads[run] = thread;
		columns->run_label_sets[run] = label_set;
		columns->run_lengths[run] = 0;
	}
	columns->run_lengths[run] += count;
}

static __attribute__((noinline)) void make_room(struct event_columns *columns, struct table *table)
{
	if (!table->number) {
		g_ptr_array_add(columns->used, table);
		table->number = columns->used->len;
	}
	if (table->row_count < table->row_capacity)
		return;
	table->row_capacity = MAX(16, 2 * table->row_capacity);
	for (uint32_t i = 0; i < table->field_count; i++)
		table->columns[i].cells =
			g_renew(uint64_t, table->columns[i].cells, table->row_capacity);
}

/* Makes @fields those of the batch's event number @at, and returns their end. */
static inline const uint64_t *add_row(struct event_columns *columns, size_t at, struct table *table,
				      const uint64_t *fields, size_t field_count)
{
	if (G_UNLIKELY(!table->number || table->row_count == table->row_capacity))
		make_room(columns, table);
	columns->table_indexes[at] = table->number - 1;
	size_t row = table->row_count++;
#pragma GCC unroll 3
	for (size_t i = 0; i < field_count; i++)
		table->columns[i].cells[row] = fields[i];
	return fields + field_count;
}

void event_columns_add(struct event_columns *columns, const struct stream_event *event)
{
	struct table *table = columns->tables->pdata[event->type];
	join_run(columns, event->thread, event->label_set, 1);
	columns->time_deltas[columns->count] = (int64_t)(event->time - columns->last_time);
	add_row(columns, columns->count++, table, event->fields, table->field_count);
	columns->last_time = event->time;
	columns->are_earlier = event->is_earlier;
	columns->cell_count += table->field_count;
	for (uint32_t i = 0; i < table->field_count; i++) {
		if (!table->columns[i].elements)
			continue;
		g_array_append_vals(table->columns[i].elements, event->arrays[i], event->fields[i]);
		columns->cell_count += event->fields[i];
	}
}

size_t event_columns_add_rows(struct event_columns *columns, const struct stream_rows *rows,
			      const uint64_t **words)
{
	if (columns->count && (columns->are_earlier || columns->cell_count >= MOST_CELLS))
		return 0;
	const uint64_t *row = *words;
	const uint64_t *end =
		row + MIN((size_t)(rows->end - row), MOST_CELLS - columns->cell_count);
	const uint32_t *types = rows->types;
	struct table *const *tables = (struct table **)columns->tables->pdata;
	size_t at = columns->count;
	uint64_t last_offset = columns->last_time - rows->time;
	for (; row < end && at < BATCH_CAPACITY && types[*row % STREAM_ROW_KEYS]; at++) {
		struct table *table = tables[types[*row % STREAM_ROW_KEYS]];
		uint64_t offset = *row / STREAM_ROW_KEYS;
		columns->time_deltas[at] = (int64_t)(offset - last_offset);
		last_offset = offset;
		/* As branches, the usual lengths are guessed: the next row need not wait. */
		if (table->field_count == 1)
			row = add_row(columns, at, table, row + 1, 1);
		else if (table->field_count == 2)
			row = add_row(columns, at, table, row + 1, 2);
		else
			row = add_row(columns, at, table, row + 1, table->field_count);
	}
	size_t count = at - columns->count;
	if (!count)
		return 0;
	join_run(columns, rows->thread, rows->label_set, count);
	columns->count = at;
	columns->cell_count += row - *words - count;
	columns->are_earlier = false;
	columns->last_time = rows->time + last_offset;
	*words = row;
	return count;
}

uint64_t event_columns_last_time(const struct event_columns *columns)
{
	return columns->last_time;
}

static int64_t *make_deltas(uint64_t *values, size_t count)
{
	uint64_t last = 0;
	for (size_t i = 0; i < count; i++) {
		uint64_t value = values[i];
		values[i] = value - last;
		last = value;
	}
	return (int64_t *)values;
}

/* The message points into the column, which is empty again from the next event on. */
static void take_column(struct column *column, size_t length, Profd__V1__EventColumn *message)
{
	profd__v1__event_column__init(message);
	if (column->form == COLUMN_DELTAS) {
		message->n_deltas = length;
		message->deltas = make_deltas(column->cells, length);
	} else if (column->form == COLUMN_REALS) {
		message->n_reals = length;
		message->reals = (double *)column->cells;
	} else {
		message->n_values = length;
		message->values = column->cells;
	}
	if (column->elements) {
		message->n_deltas = column->elements->len;
		message->deltas =
			make_deltas((uint64_t *)column->elements->data, message->n_deltas);
		column->elements->len = 0;
	}
}

struct table_message {
	Profd__V1__EventTable table;
	Profd__V1__EventColumn columns[STREAM_MAX_FIELDS], *pointers[STREAM_MAX_FIELDS];
};

static Profd__V1__EventTable *take_table(struct table *table, struct table_message *message)
{
	profd__v1__event_table__init(&message->table);
	message->table.type = table->type;
	message->table.n_columns = table->field_count;
	message->table.columns = message->pointers;
	for (uint32_t i = 0; i < table->field_count; i++)
		take_column(&table->columns[i], table->row_count,
			    message->pointers[i] = &message->columns[i]);
	table->number = table->row_count = 0;
	return &message->table;
}

void event_columns_write(struct event_columns *columns, packet_handler *handler, void *data)
{
	if (!columns->count)
		return;
	size_t table_count = columns->used->len;
	g_autofree struct table_message *messages = g_new(struct table_message, table_count);
	g_autofree Profd__V1__EventTable **tables = g_new(Profd__V1__EventTable *, table_count);
	for (size_t i = 0; i < table_count; i++)
		tables[i] = take_table(columns->used->pdata[i], &messages[i]);

	Profd__V1__EventBatch batch = PROFD__V1__EVENT_BATCH__INIT;
	batch.n_time_deltas = columns->count;
	batch.time_deltas = columns->time_deltas;
	batch.n_table_indexes = table_count > 1 ? columns->count : 0;
	batch.table_indexes = columns->table_indexes;
	batch.n_tables = table_count;
	batch.tables = tables;
	batch.n_run_lengths = batch.n_run_threads = batch.n_run_label_sets = columns->run_count;
	batch.run_lengths = columns->run_lengths;
	batch.run_threads = columns->run_threads;
	batch.run_label_sets = columns->run_label_sets;
	batch.earlier = columns->are_earlier;

	g_ptr_array_set_size(columns->used, 0);
	columns->count = columns->run_count = columns->cell_count = columns->last_time = 0;
	handler(STREAM_PACKET(EVENTS, events, &batch), data);
}
