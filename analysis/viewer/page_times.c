/* Gives the page each moment, or where there are too many, their sums in slices of time. */
#include "analysis/viewer/page_times.h"

#include "analysis/profile/outliers.h"
#include "analysis/profile/target.h"
#include "base/clock.h"
#include "base/text/printable.h"

/* A browser takes about a second for each million. */
#define MAX_EXACT_MOMENTS 2000000
#define PIECES_OF_TASKS 16
#define MAX_SLICES 1000

struct page_moment {
	int64_t time;
	struct amount amount;
	/* Over how many ticks it is spread, so that a range can take a part. */
	uint32_t ticks, row;
	/* How much later a block was freed; 0 for all else. */
	int64_t lifetime;
};

struct gathering {
	int64_t grain;
	/* Of struct page_moment. The sum for slice number N is at index N - 1. */
	GArray *sums, *exact;
	/* A span is a time and a lifetime. A slice is a span and a row. */
	struct key_table spans, slices;
};

const struct profile *page_freed_blocks(const struct profile *profile, const struct profile *layer)
{
	if (layer->metric != &metrics[METRIC_LIVE_BYTES])
		return NULL;
	const struct profile *allocated = profile_part(profile, METRIC_ALLOC_BYTES);
	return allocated->total.weight && allocated->sample_times.frees->len ? allocated : NULL;
}

/* A power of ten, in nanoseconds. A selected range starts and ends at its multiples. */
static int64_t choose_grain(uint64_t duration, const struct profile *const *layers, size_t count)
{
	size_t moments = 0;
	for (size_t i = 0; i < count; i++)
		moments +=
			layers[i]->sample_times.moments->len + layers[i]->sample_times.frees->len;
	int64_t grain = 1;
	while (moments > MAX_EXACT_MOMENTS && duration / grain > MAX_SLICES)
		grain *= 10;
	return grain;
}

static int64_t start_of_slice(int64_t time, int64_t grain)
{
	return time - (time % grain + grain) % grain;
}

static void gather(struct gathering *gathering, struct page_moment moment)
{
	if (gathering->grain == 1 || moment.ticks > 1) {
		g_array_append_val(gathering->exact, moment);
		return;
	}
	moment.time = start_of_slice(moment.time, gathering->grain);
	struct key span = { moment.time, (uint32_t)(moment.lifetime / gathering->grain) };
	struct key key = { key_table_intern(&gathering->spans, span, NULL), moment.row };
	bool is_new;
	uint32_t id = key_table_intern(&gathering->slices, key, &is_new);
	if (is_new)
		g_array_append_val(gathering->sums, moment);
	else
		amount_add(&g_array_index(gathering->sums, struct page_moment, id - 1).amount,
			   moment.amount);
}

/* The page would spread a moment over as long as its weight, which here is that of many tasks. */
static void gather_tasks(struct gathering *gathering, const struct profile *layer,
			 const struct moment *from)
{
	uint32_t pieces = CLAMP(from->count, 1, PIECES_OF_TASKS);
	int64_t step = (int64_t)MIN((double)layer->settings.period * from->count,
				    (double)MIN(layer->duration, INT64_MAX / 4)) /
		       pieces;
	struct amount left = { from->count, from->weight };
	for (uint32_t piece = pieces; piece > 0; piece--) {
		struct amount part = { left.samples / piece, left.weight / piece };
		left = (struct amount){ left.samples - part.samples, left.weight - part.weight };
		gather(gathering, (struct page_moment){ from->time - step * (piece - 1), part, 1,
							from->row, 0 });
	}
}

static void gather_layer(struct gathering *gathering, const struct profile *layer)
{
	for (guint i = 0; i < layer->sample_times.moments->len; i++) {
		const struct moment *from = sample_times_moment(&layer->sample_times, i);
		uint32_t ticks = layer->metric->events ? 1 : MAX(from->count, 1);
		if (from->row && profile_row_is_of_tasks(layer, profile_row(layer, from->row)))
			gather_tasks(gathering, layer, from);
		else if (from->row && (from->count || from->weight))
			gather(gathering, (struct page_moment){ from->time,
								{ from->count, from->weight },
								ticks,
								from->row,
								0 });
	}
}

/* In the page, the rows of @allocated follow the @row_count rows of live bytes. */
static void gather_freed_blocks(struct gathering *gathering, const struct profile *allocated,
				uint32_t row_count)
{
	const struct sample_times *sample_times = &allocated->sample_times;
	for (guint i = 0; i < sample_times->frees->len; i++) {
		struct block_free freed = g_array_index(sample_times->frees, struct block_free, i);
		const struct moment *from = sample_times_moment(sample_times, freed.moment);
		int64_t lifetime = start_of_slice(freed.time, gathering->grain) -
				   start_of_slice(from->time, gathering->grain);
		if (from->row && lifetime > 0)
			gather(gathering, (struct page_moment){ from->time,
								{ freed.count, freed.weight },
								1,
								row_count + from->row,
								lifetime });
	}
}

static void write_moments(struct json_emitter *json, const struct profile *profile,
			  const struct profile *layer, int64_t grain)
{
	g_autoptr(GArray) sums = g_array_new(FALSE, FALSE, sizeof(struct page_moment));
	g_autoptr(GArray) exact = g_array_new(FALSE, FALSE, sizeof(struct page_moment));
	struct gathering gathering = { .grain = grain, .sums = sums, .exact = exact };
	key_table_init(&gathering.slices);
	key_table_init(&gathering.spans);
	gather_layer(&gathering, layer);
	const struct profile *allocated = page_freed_blocks(profile, layer);
	if (allocated)
		gather_freed_blocks(&gathering, allocated, layer->rows.count);
	key_table_clear(&gathering.slices);
	key_table_clear(&gathering.spans);

	g_array_append_vals(sums, exact->data, exact->len);
	const struct page_moment *moments = (const void *)sums->data;
	guint count = sums->len;
	emit_open(json, NULL, '{');
	EMIT_INTEGERS(json, "timeDelta", i, 0, count,
		      moments[i].time - (i ? moments[i - 1].time : 0));
	EMIT_INTEGERS(json, "row", i, 0, count, moments[i].row - 1);
	EMIT_INTEGERS(json, "weight", i, 0, count, (int64_t)moments[i].amount.weight);
	EMIT_INTEGERS(json, "samples", i, 0, count, (int64_t)moments[i].amount.samples);
	EMIT_INTEGERS(json, "ticks", i, 0, count, moments[i].ticks);
	if (allocated)
		EMIT_INTEGERS(json, "lifetime", i, 0, count, moments[i].lifetime);
	emit_close(json, '}');
}

static void write_pause(struct json_emitter *json, const struct profile *profile,
			const struct mark *pause)
{
	g_autofree char *name = g_strconcat(pause->is_unfinished ? "unfinished " : "",
					    profile_string(profile, pause->name), NULL);
	emit_open(json, NULL, '{');
	emit_text(json, "name", name);
	emit_integer(json, "start", pause->start);
	emit_integer(json, "end", pause->end);
	g_autofree char *program = printable_new(profile_string(profile, pause->process_name));
	emit_text(json, "program", program);
	emit_integer(json, "pid", pause->pid);
	emit_integer(json, "tid", pause->tid);
	if (pause->is_counted)
		emit_real(json, "length", pause->value);
	emit_close(json, '}');
}

/* Takes @name. */
static void write_outlier(struct json_emitter *json, char *name, struct long_wait time,
			  uint32_t pid, uint32_t tid)
{
	g_autofree char *printable = printable_new(g_strchomp(name));
	g_free(name);
	emit_open(json, NULL, '{');
	emit_text(json, "name", printable);
	emit_integer(json, "start", time.start);
	emit_integer(json, "end", time.end);
	emit_boolean(json, "isCut", time.is_cut);
	emit_integer(json, "pid", pid);
	emit_integer(json, "tid", tid);
	emit_close(json, '}');
}

static void write_span(struct json_emitter *json, const struct profile *profile,
		       const struct slow_span *span)
{
	char *name = g_strjoin(" ", profile_string(profile, span->name),
			       profile_string(profile, span->labels), NULL);
	write_outlier(json, name, (struct long_wait){ .start = span->start, .end = span->end },
		      span->pid, span->tid);
}

static void write_wait(struct json_emitter *json, const struct profile *profile,
		       const struct ranked_wait *ranked)
{
	const struct profile_thread *thread = profile_thread(profile, ranked->context->thread);
	char *name =
		g_strdup_printf("%s: %s in %s", profile_string(profile, thread->process_name),
				*ranked->call ? ranked->call : state_name(ranked->context->state),
				*ranked->function ? ranked->function : "?");
	write_outlier(json, name, ranked->wait, thread->pid, thread->tid);
}

static void write_outliers(struct json_emitter *json, const struct profile *profile)
{
	const GArray *spans = profile->slowest_spans;
	EMIT_EACH(json, "slowestSpans", i, 0, spans->len,
		  write_span(json, profile, &g_array_index(spans, struct slow_span, i)));
	g_autoptr(GArray) waits = rank_long_waits(profile);
	EMIT_EACH(json, "longestWaits", i, 0, waits->len,
		  write_wait(json, profile, &g_array_index(waits, struct ranked_wait, i)));
}

static void write_interval(struct json_emitter *json, int64_t start, int64_t end)
{
	emit_open(json, NULL, '[');
	emit_integer(json, NULL, start);
	emit_integer(json, NULL, end);
	emit_close(json, ']');
}

/* The start in the exporter's zone, in which the report has its times too. */
static void write_clock(struct json_emitter *json, uint64_t start)
{
	const int64_t day = INT64_C(24) * 3600;
	g_autoptr(GDateTime) date = g_date_time_new_from_unix_local((gint64)(start / SECOND));
	int64_t local =
		g_date_time_to_unix(date) + g_date_time_get_utc_offset(date) / G_USEC_PER_SEC;
	int64_t midnight = start_of_slice(local, day);
	emit_open(json, "clock", '{');
	emit_integer(json, "midnight", midnight);
	emit_integer(json, "sinceMidnight",
		     (int64_t)((local - midnight) * SECOND + start % SECOND));
	emit_text(json, "zone", g_date_time_get_timezone_abbreviation(date));
	emit_close(json, '}');
}

void page_times_write(struct json_emitter *json, const struct profile *profile,
		      const struct profile *const *layers, size_t layer_count)
{
	const struct sample_times *sample_times = &profile->sample_times;
	const struct stretch *stretches = (const void *)sample_times->stretches->data;
	int64_t grain = choose_grain(profile->duration, layers, layer_count);
	emit_open(json, NULL, '{');
	emit_integer(json, "grain", grain);
	write_clock(json, profile->settings.start_unix_time);
	emit_boolean(json, "isHistory",
		     g_str_has_prefix(profile_string(profile, profile->settings.target),
				      TARGET_OF_HISTORY));
	EMIT_EACH(json, "stretches", i, 0, sample_times->stretches->len,
		  write_interval(json, stretches[i].start, stretches[i].end));
	emit_open(json, "pauses", '[');
	for (guint i = 0; i < sample_times->marks->len; i++) {
		const struct mark *mark = sample_times_mark(sample_times, i);
		if (mark->kind == MARK_PAUSE)
			write_pause(json, profile, mark);
	}
	emit_close(json, ']');
	write_outliers(json, profile);
	EMIT_EACH(json, "layers", i, 0, layer_count,
		  write_moments(json, profile, layers[i], grain));
	emit_close(json, '}');
}
