/* Tests samples against pids, threads, labels, states and times. */
#include "analysis/profile/filter.h"

#include <fnmatch.h>
#include <string.h>

#include "analysis/profile/name_match.h"
#include "base/clock.h"
#include "base/text/clock_time.h"

/* The kernel cuts a process's name to this. */
#define LONGEST_PROCESS_NAME 15
/* `--from 14:00` means the same day for a recording that starts at 14:05. */
#define CLOCK_GRACE (3600 * SECOND)

#include "analysis/profile/slow_spans.h"

struct filter *filter_new(void)
{
	struct filter *filter = g_new(struct filter, 1);
	*filter = (struct filter){
		.pids = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
		.programs = g_ptr_array_new_with_free_func(g_free),
		.threads = g_ptr_array_new_with_free_func(g_free),
		.labels = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
						(GDestroyNotify)g_ptr_array_unref),
		.to = UINT64_MAX,
		.metric = &metrics[0],
	};
	return filter;
}

void filter_free(struct filter *filter)
{
	g_array_unref(filter->pids);
	g_ptr_array_unref(filter->programs);
	g_free(filter->from_clock);
	g_free(filter->to_clock);
	g_ptr_array_unref(filter->threads);
	g_hash_table_unref(filter->labels);
	g_clear_pointer(&filter->slow_spans, slow_spans_free);
	g_clear_pointer(&filter->hits, hit_metric_free);
	g_free(filter);
}

void filter_add_label(struct filter *filter, const char *key, const char *value)
{
	GPtrArray *values = g_hash_table_lookup(filter->labels, key);
	if (!values) {
		values = g_ptr_array_new_with_free_func(g_free);
		g_hash_table_insert(filter->labels, g_strdup(key), values);
	}
	g_ptr_array_add(values, g_strdup(value));
}

void filter_set_metric(struct filter *filter, const char *name)
{
	g_autofree char *word = g_strstrip(g_strdup(name));
	g_clear_pointer(&filter->hits, hit_metric_free);
	filter->has_chosen_metric = true;
	for (filter->metric = metrics; filter->metric->name; filter->metric++)
		if (g_ascii_strcasecmp(word, filter->metric->name) == 0)
			return;
	filter->hits = hit_metric_parse(word);
	filter->metric = &filter->hits->metric;
}

bool filter_takes_whole_processes(const struct filter *filter)
{
	return !filter->threads->len && !g_hash_table_size(filter->labels) && !filter->states &&
	       !filter->slow_spans;
}

bool filter_takes_all_threads(const struct filter *filter)
{
	return !filter->pids->len && !filter->programs->len && filter_takes_whole_processes(filter);
}

bool filter_is_empty(const struct filter *filter)
{
	return filter_takes_all_threads(filter) && !filter_has_times(filter);
}

bool filter_needs_last_names(const struct filter *filter)
{
	return filter->threads->len || filter->programs->len;
}

bool filter_has_times(const struct filter *filter)
{
	return filter->from || filter->to != UINT64_MAX || filter->from_clock || filter->to_clock;
}

bool filter_admits_program(const struct filter *filter, const char *name)
{
	for (guint i = 0; i < filter->programs->len; i++) {
		const char *choice = filter->programs->pdata[i];
		if (glob_matches(choice, name) ||
		    (strlen(name) == LONGEST_PROCESS_NAME && g_str_has_prefix(choice, name)))
			return true;
	}
	return !filter->programs->len;
}

bool filter_admits_pid(const struct filter *filter, uint32_t pid)
{
	for (guint i = 0; i < filter->pids->len; i++)
		if (g_array_index(filter->pids, uint32_t, i) == pid)
			return true;
	return !filter->pids->len;
}

static bool admits_thread(const struct filter *filter, const struct segment_thread *thread)
{
	g_autofree char *tid = g_strdup_printf("%u", thread->tid);
	for (guint i = 0; i < filter->threads->len; i++) {
		const char *choice = filter->threads->pdata[i];
		/* A name such as "pool[2]" matches itself, though it is no glob for itself. */
		if (strcmp(choice, tid) == 0 || strcmp(choice, thread->name) == 0 ||
		    fnmatch(choice, thread->name, 0) == 0)
			return true;
	}
	return !filter->threads->len;
}

static bool has_label(const struct segment *segment, const struct segment_label_set *set,
		      const char *key, GPtrArray *values)
{
	if (set->span && strcmp(key, SPAN_LABEL) == 0 &&
	    g_ptr_array_find_with_equal_func(values, segment_string(segment, set->span),
					     g_str_equal, NULL))
		return true;
	for (uint32_t i = 0; i < set->label_count; i++) {
		const struct segment_label *label =
			SEGMENT_ENTRY(segment, label, set->first_label + i);
		if (strcmp(key, segment_string(segment, label->key)) == 0 &&
		    g_ptr_array_find_with_equal_func(values, segment_string(segment, label->value),
						     g_str_equal, NULL))
			return true;
	}
	return false;
}

static bool admits_labels(const struct filter *filter, const struct segment *segment,
			  const struct segment_label_set *set)
{
	GHashTableIter labels;
	void *key, *values;
	g_hash_table_iter_init(&labels, filter->labels);
	while (g_hash_table_iter_next(&labels, &key, &values))
		if (!has_label(segment, set, key, values))
			return false;
	return true;
}

bool filter_admits(const struct filter *filter, struct segment *segment,
		   const struct stream_sample *sample)
{
	struct segment_thread *thread = SEGMENT_ENTRY(segment, thread, sample->thread);
	struct segment_label_set *set = SEGMENT_ENTRY(segment, label_set, sample->label_set);
	if (thread->verdict == VERDICT_UNKNOWN)
		thread->verdict =
			admits_thread(filter, thread) &&
					filter_admits_program(
						filter, segment_process_of(segment, thread)->name)
				? VERDICT_ADMITTED
				: VERDICT_REJECTED;
	if (set->verdict == VERDICT_UNKNOWN)
		set->verdict =
			admits_labels(filter, segment, set) ? VERDICT_ADMITTED : VERDICT_REJECTED;
	uint32_t state = sample_state(sample->state, sample->gil);
	return thread->verdict == VERDICT_ADMITTED && set->verdict == VERDICT_ADMITTED &&
	       (!filter->states || filter->states & 1u << state) &&
	       filter_admits_pid(filter, segment_process_of(segment, thread)->pid);
}

uint64_t filter_earliest_clock_time(uint64_t origin)
{
	return origin - MIN(origin, CLOCK_GRACE);
}

static uint64_t after(uint64_t origin, uint64_t offset)
{
	return origin + MIN(offset, UINT64_MAX - origin);
}

struct time_window filter_unix_window(const struct filter *filter, uint64_t origin)
{
	uint64_t earliest = filter_earliest_clock_time(origin);
	struct time_window window = { after(origin, filter->from), after(origin, filter->to) };
	if (filter->from_clock)
		earliest = window.start = clock_time_resolve(filter->from_clock, earliest);
	if (filter->to_clock)
		window.end = clock_time_resolve(filter->to_clock, earliest);
	return window;
}

static uint64_t on_clock(const Profd__V1__Header *header, uint64_t unix_time)
{
	__int128 time = (__int128)header->start_time - header->start_unix_time + unix_time;
	return CLAMP(time, 0, UINT64_MAX);
}

struct time_window filter_window(const struct filter *filter, const Profd__V1__Header *header,
				 uint64_t origin)
{
	struct time_window window = filter_unix_window(filter, origin);
	/* A recording that began before the first one has times below 0, which --to leaves out. */
	bool has_start = filter->from || filter->from_clock ||
			 (filter->to != UINT64_MAX && header->start_unix_time < origin);
	return (struct time_window){
		.start = has_start ? on_clock(header, window.start) : 0,
		.end = window.end == UINT64_MAX ? UINT64_MAX : on_clock(header, window.end),
	};
}

/* How many of @sample's ticks, which are @step apart, lie at or after @time. */
static uint64_t ticks_since(const struct stream_sample *sample, uint64_t step, uint64_t time)
{
	if (time > sample->time || time == UINT64_MAX)
		return 0;
	return time ? MIN((sample->time - time) / step + 1, sample->count) : sample->count;
}

static uint64_t weight_of_ticks(const struct stream_sample *sample, uint64_t ticks)
{
	return (unsigned __int128)sample->weight * ticks / sample->count;
}

bool time_window_clip(struct time_window window, struct stream_sample *sample)
{
	if (!window.start && window.end == UINT64_MAX)
		return true;
	if (sample->wait_start)
		sample->wait_start = MAX(sample->wait_start, window.start);
	if (sample->count <= 1)
		return time_window_holds(window, sample->time);

	uint64_t step = MAX(sample->weight / MAX(sample->task_count, 1) / sample->count, 1);
	uint64_t since_start = ticks_since(sample, step, window.start);
	uint64_t since_end = ticks_since(sample, step, window.end);
	if (since_start <= since_end)
		return false;
	sample->weight = weight_of_ticks(sample, since_start) - weight_of_ticks(sample, since_end);
	sample->count = since_start - since_end;
	sample->time -= since_end * step;
	return true;
}
