/* Scales multiplexed counters, and turns running totals into what each drain has added. */
#include "collectors/hits.h"

#include "collectors/capture.h"

/* Of one source, or of one of its system calls. Both counts are scaled. */
struct tracked_total {
	struct hit_total latest, passed;
};

struct hit_totals {
	GArray *sources;
	/* A set of struct tracked_total. */
	GHashTable *tracked;
	/* Each source's time enabled over its time running; 0 unless it is multiplexed. */
	double scales[MOST_HIT_SOURCES];
	uint64_t passed_time;
};

static guint hash_total(const void *key)
{
	const struct hit_total *total = key;
	return g_str_hash(total->system_call ?: "") + total->source;
}

static gboolean is_same_total(const void *left, const void *right)
{
	const struct hit_total *a = left, *b = right;
	return a->source == b->source && g_strcmp0(a->system_call, b->system_call) == 0;
}

static void clear_source(void *source)
{
	g_free((char *)((struct hit_source *)source)->name);
}

struct hit_totals *hit_totals_new(void)
{
	struct hit_totals *totals = g_new0(struct hit_totals, 1);
	totals->sources = g_array_new(FALSE, FALSE, sizeof(struct hit_source));
	g_array_set_clear_func(totals->sources, clear_source);
	totals->tracked = g_hash_table_new_full(hash_total, is_same_total, g_free, NULL);
	return totals;
}

void hit_totals_free(struct hit_totals *totals)
{
	g_array_unref(totals->sources);
	g_hash_table_unref(totals->tracked);
	g_free(totals);
}

uint32_t capture_define_source(struct capture *capture, struct hit_source source)
{
	GArray *sources = capture->hit_totals->sources;
	g_assert(sources->len < MOST_HIT_SOURCES);
	source.name = g_strdup(source.name);
	g_array_append_val(sources, source);
	return sources->len - 1;
}

const GArray *capture_sources(const struct capture *capture)
{
	return capture->hit_totals->sources;
}

static uint64_t scaled(const struct hit_totals *totals, uint32_t source, uint64_t count)
{
	double scale = totals->scales[source];
	return scale ? (uint64_t)MIN((double)count * scale + 0.5, 0x1p62) : count;
}

void capture_take_hit(struct capture *capture, const struct hit *hit)
{
	struct hit taken = *hit;
	taken.sample.weight = scaled(capture->hit_totals, hit->source, hit->sample.weight);
	capture->sink->take_hit(capture->sink, &taken);
}

void capture_set_total(struct capture *capture, const struct hit_total *total)
{
	struct hit_totals *totals = capture->hit_totals;
	struct tracked_total *tracked = g_hash_table_lookup(totals->tracked, total);
	if (!tracked) {
		tracked = g_new0(struct tracked_total, 1);
		tracked->latest = *total;
		g_hash_table_add(totals->tracked, tracked);
	}
	bool is_multiplexed = total->time_running && total->time_running < total->time_enabled;
	totals->scales[total->source] =
		is_multiplexed ? (double)total->time_enabled / (double)total->time_running : 0;
	tracked->latest = *total;
	tracked->latest.count = scaled(totals, total->source, total->count);
}

/* A scaled count can fall, and then gains nothing until it has caught up. */
static uint64_t take_gain(uint64_t *passed, uint64_t latest)
{
	uint64_t gain = latest - MIN(latest, *passed);
	*passed += gain;
	return gain;
}

static struct hit_total take_gains(struct tracked_total *tracked)
{
#define GAIN(name) .name = take_gain(&tracked->passed.name, tracked->latest.name)
	return (struct hit_total){ .source = tracked->latest.source,
				   .system_call = tracked->latest.system_call,
				   GAIN(count),
				   GAIN(duration),
				   GAIN(bytes),
				   GAIN(time_enabled),
				   GAIN(time_running),
				   GAIN(cost) };
#undef GAIN
}

void capture_pass_totals(struct capture *capture, uint64_t time)
{
	struct hit_totals *totals = capture->hit_totals;
	if (!totals->sources->len)
		return;
	g_autoptr(GArray) gains = g_array_new(FALSE, FALSE, sizeof(struct hit_total));
	GHashTableIter each;
	g_hash_table_iter_init(&each, totals->tracked);
	for (void *tracked; g_hash_table_iter_next(&each, &tracked, NULL);) {
		struct hit_total gain = take_gains(tracked);
		if (gain.count || gain.duration || gain.bytes || gain.time_enabled ||
		    gain.time_running || gain.cost)
			g_array_append_val(gains, gain);
	}
	uint64_t start = MAX(totals->passed_time, capture->start_time);
	totals->passed_time = MAX(start, time);
	capture->sink->take_totals(capture->sink, start, totals->passed_time,
				   (const struct hit_total *)gains->data, gains->len);
}
