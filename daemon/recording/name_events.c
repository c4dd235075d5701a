/* Takes over whole tables of a batch, and builds the columns that lead to their rows anew. */
#include "daemon/recording/name_events.h"

#include "analysis/profile/events.h"
#include "proto/stream_format.h"

void name_events_follow(GArray *is_naming, const Profd__V1__Packet *packet)
{
	if (packet->kind_case == PROFD__V1__PACKET__KIND_HEADER ||
	    packet->kind_case == PROFD__V1__PACKET__KIND_RESET)
		g_array_set_size(is_naming, 0);
	if (packet->kind_case != PROFD__V1__PACKET__KIND_DEFINITIONS)
		return;
	for (size_t i = 0; i < packet->definitions->n_event_types; i++) {
		const Profd__V1__EventType *message = packet->definitions->event_types[i];
		struct stream_event_type type = { .field_count = MIN(message->n_fields,
								     STREAM_MAX_FIELDS) };
		for (size_t field = 0; field < type.field_count; field++)
			type.fields[field].type = message->fields[field]->type;
		bool names_handle = event_type_names_handle(&type);
		g_array_append_val(is_naming, names_handle);
	}
}

void name_events_extract(const GArray *is_naming, const Profd__V1__EventBatch *batch,
			 packet_handler *handler, void *data)
{
	Profd__V1__EventBatch kept = PROFD__V1__EVENT_BATCH__INIT;
	g_autofree Profd__V1__EventTable **tables = g_new(Profd__V1__EventTable *, batch->n_tables);
	/* For each of the batch's tables: its index among those kept, plus one; or 0. */
	g_autofree uint32_t *numbers = g_new0(uint32_t, batch->n_tables);
	for (size_t i = 0; i < batch->n_tables; i++) {
		if (g_array_index(is_naming, bool, batch->tables[i]->type - 1)) {
			tables[kept.n_tables++] = batch->tables[i];
			numbers[i] = kept.n_tables;
		}
	}
	if (!kept.n_tables)
		return;

	g_autofree int64_t *deltas = g_new0(int64_t, batch->n_time_deltas);
	g_autofree uint32_t *indexes = g_new(uint32_t, batch->n_time_deltas);
	g_autofree uint32_t *lengths = g_new0(uint32_t, batch->n_run_lengths);
	g_autofree uint32_t *threads = g_new(uint32_t, batch->n_run_lengths);
	g_autofree uint32_t *no_labels = g_new0(uint32_t, batch->n_run_lengths);
	size_t count = 0, runs = 0;
	for (size_t run = 0, event = 0; run < batch->n_run_lengths; run++) {
		for (uint32_t left = batch->run_lengths[run]; left; left--, event++) {
			uint32_t number =
				numbers[batch->n_table_indexes ? batch->table_indexes[event] : 0];
			deltas[count] =
				(int64_t)((uint64_t)deltas[count] + batch->time_deltas[event]);
			if (number) {
				indexes[count++] = number - 1;
				lengths[runs]++;
			}
		}
		if (lengths[runs])
			threads[runs++] = batch->run_threads[run];
	}
	kept.earlier = true;
	kept.tables = tables;
	kept.time_deltas = deltas;
	kept.table_indexes = indexes;
	kept.n_time_deltas = kept.n_table_indexes = count;
	kept.run_lengths = lengths;
	kept.run_threads = threads;
	kept.run_label_sets = no_labels;
	kept.n_run_lengths = kept.n_run_threads = kept.n_run_label_sets = runs;
	handler(STREAM_PACKET(EVENTS, events, &kept), data);
}
