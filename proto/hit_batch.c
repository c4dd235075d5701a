/* Hits have the columns of samples. A reading that changes nothing and covers no hit is left out.
 */
#include "proto/hit_batch.h"

#include "proto/stream_format.h"

struct hit_columns {
	struct sample_columns *hits;
	/* Of Profd__V1__KernelCount. */
	GPtrArray *counts;
	bool has_uncovered_hits;
};

struct hit_columns *hit_columns_new(void)
{
	struct hit_columns *columns = g_new0(struct hit_columns, 1);
	columns->hits = sample_columns_new(0);
	columns->counts = g_ptr_array_new_with_free_func(g_free);
	return columns;
}

void hit_columns_free(struct hit_columns *columns)
{
	g_free(columns->hits);
	g_ptr_array_unref(columns->counts);
	g_free(columns);
}

bool hit_columns_add(struct hit_columns *columns, const struct stream_sample *hit)
{
	columns->has_uncovered_hits = true;
	return sample_columns_add(columns->hits, hit);
}

void hit_columns_add_count(struct hit_columns *columns, const Profd__V1__KernelCount *count)
{
	Profd__V1__KernelCount *copy = g_memdup2(count, sizeof(*count));
	/* Fields of a later version belong to the caller's message. */
	copy->base.n_unknown_fields = 0;
	g_ptr_array_add(columns->counts, copy);
}

void hit_columns_write(struct hit_columns *columns, uint64_t start_time, uint64_t end_time,
		       packet_handler *handler, void *data)
{
	Profd__V1__HitBatch batch = PROFD__V1__HIT_BATCH__INIT;
	Profd__V1__SampleBatch hits;
	if (sample_columns_take(columns->hits, &hits))
		batch.hits = &hits;
	if (end_time && (columns->counts->len || columns->has_uncovered_hits)) {
		batch.start_time = start_time;
		batch.end_time = end_time;
		batch.counts = (Profd__V1__KernelCount **)columns->counts->pdata;
		batch.n_counts = columns->counts->len;
		columns->has_uncovered_hits = false;
	}
	if (batch.hits || batch.end_time)
		handler(STREAM_PACKET(KERNEL_HITS, kernel_hits, &batch), data);
	if (end_time)
		g_ptr_array_set_size(columns->counts, 0);
}

bool hit_cursor_start(struct sample_cursor *cursor, const Profd__V1__HitBatch *batch)
{
	static const Profd__V1__SampleBatch none = PROFD__V1__SAMPLE_BATCH__INIT;
	return sample_cursor_start(cursor, batch->hits ?: &none, 0);
}

uint64_t hit_batch_length(const Profd__V1__HitBatch *batch)
{
	return batch->hits ? batch->hits->n_kernel_events : 0;
}
