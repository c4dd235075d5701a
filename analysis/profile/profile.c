/* The profile's tables, and the sums that every view shares. */
#include "analysis/profile/profile.h"

#include <string.h>

#include "analysis/profile/activity.h"
#include "analysis/profile/order.h"
#include "analysis/profile/outliers.h"
#include "analysis/profile/runtime_summary.h"

#define BLOB_TABLES(profile)                                                                    \
	{                                                                                       \
		&(profile)->strings, &(profile)->mappings, &(profile)->functions,               \
			&(profile)->frames, &(profile)->threads, &(profile)->label_sets,        \
			&(profile)->contexts, &(profile)->view_stacks, &(profile)->wait_objects \
	}
#define KEY_TABLES(profile)                                                                  \
	{                                                                                    \
		&(profile)->stacks, &(profile)->rows, &(profile)->losses, &(profile)->notes, \
			&(profile)->commands, &(profile)->event_names                        \
	}

struct profile *profile_new(void)
{
	struct profile *profile = g_new0(struct profile, 1);
	profile->metric = &metrics[0];
	profile->part_count = METRIC_COUNT;
	profile->settings.period = 1;
	profile->name_coverage = g_array_new(FALSE, TRUE, sizeof(struct name_coverage));
	profile->amounts = g_array_new(FALSE, TRUE, sizeof(struct amount));
	profile->loss_counts = g_array_new(FALSE, TRUE, sizeof(uint64_t));
	profile->event_counts = g_array_new(FALSE, TRUE, sizeof(struct event_count));
	profile->slowest_spans = g_array_new(FALSE, FALSE, sizeof(struct slow_span));
	profile->long_waits = g_array_new(FALSE, FALSE, sizeof(struct long_wait));
	profile->namesakes = namesakes_new();
	profile->runtime = runtime_summary_new();
	statistics_init(&profile->spans);
	statistics_init(&profile->counters);
	statistics_init(&profile->exception_types);
	struct blob_table *blobs[] = BLOB_TABLES(profile);
	for (size_t i = 0; i < G_N_ELEMENTS(blobs); i++)
		blob_table_init(blobs[i]);
	struct key_table *keys[] = KEY_TABLES(profile);
	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		key_table_init(keys[i]);
	return profile;
}

void profile_free(struct profile *profile)
{
	struct blob_table *blobs[] = BLOB_TABLES(profile);
	for (size_t i = 0; i < G_N_ELEMENTS(blobs); i++)
		blob_table_clear(blobs[i]);
	struct key_table *keys[] = KEY_TABLES(profile);
	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		key_table_clear(keys[i]);
	g_clear_pointer(&profile->hidden, g_ptr_array_unref);
	g_clear_pointer(&profile->activity, activity_free);
	sample_times_clear(&profile->sample_times);
	g_array_unref(profile->name_coverage);
	g_array_unref(profile->amounts);
	g_array_unref(profile->loss_counts);
	g_array_unref(profile->event_counts);
	g_array_unref(profile->slowest_spans);
	g_array_unref(profile->long_waits);
	namesakes_free(profile->namesakes);
	g_clear_pointer(&profile->admitted_functions, g_hash_table_unref);
	runtime_summary_free(profile->runtime);
	statistics_clear(&profile->spans);
	statistics_clear(&profile->counters);
	statistics_clear(&profile->exception_types);
	for (size_t i = 0; i < profile->part_count; i++)
		g_clear_pointer(&profile->parts[i], profile_free);
	g_clear_pointer(&profile->hits, hit_metric_free);
	g_free(profile->foreign);
	g_free(profile);
}

void profile_set_metric(struct profile *profile, const struct metric *metric)
{
	profile->metric = metric;
	for (size_t i = METRIC_SAMPLES + 1; i < METRIC_COUNT; i++) {
		if (&metrics[i] != metric && !profile->parts[i]) {
			profile->parts[i] = profile_new();
			profile->parts[i]->metric = &metrics[i];
		}
	}
}

void profile_set_hit_metric(struct profile *profile, struct hit_metric *metric)
{
	profile->hits = metric;
	profile->metric = &metric->metric;
	g_clear_pointer(&profile->activity, activity_free);
}

bool profile_record(struct profile *profile, struct amount amount)
{
	if (amount.weight > PROFILE_MAX_SUM - profile->recorded.weight ||
	    amount.samples > PROFILE_MAX_SUM - profile->recorded.samples)
		return false;
	amount_add(&profile->recorded, amount);
	return true;
}

uint32_t profile_intern_event(struct profile *profile, const char *name, const char *group)
{
	struct event_count count = { .name = profile_intern_string(profile, name),
				     .group = profile_intern_string(profile, group) };
	bool is_new;
	uint32_t id =
		key_table_intern(&profile->event_names, (struct key){ count.name, 0 }, &is_new);
	if (is_new)
		*ARRAY_ENTRY(profile->event_counts, struct event_count, id) = count;
	return id;
}

uint64_t profile_event_total(const struct profile *profile)
{
	uint64_t total = 0;
	for (uint32_t id = 1; id <= profile->event_names.count; id++)
		total += profile_event(profile, id)->raised;
	return total;
}

static int compare_event_counts(const void *left, const void *right)
{
	const struct event_count *a = left, *b = right;
	return COMPARE(b->raised, a->raised);
}

GArray *profile_rank_events(const struct profile *profile)
{
	GArray *ranking = g_array_new(FALSE, FALSE, sizeof(struct event_count));
	for (uint32_t id = 1; id <= profile->event_names.count; id++)
		if (profile_event(profile, id)->raised || profile_event(profile, id)->earlier)
			g_array_append_vals(ranking, profile_event(profile, id), 1);
	g_array_sort(ranking, compare_event_counts);
	return ranking;
}

uint32_t profile_intern_string(struct profile *profile, const char *text)
{
	if (!text || !*text)
		return 0;
	g_autofree char *valid = g_utf8_make_valid(text, -1);
	return blob_table_intern(&profile->strings, valid, strlen(valid), NULL);
}

uint32_t profile_add_row(struct profile *profile, const struct profile_context *context,
			 uint32_t stack, const uint32_t *view_stacks, struct amount amount)
{
	struct key key = { blob_table_intern(&profile->contexts, context, sizeof(*context), NULL),
			   stack };
	if (view_stacks)
		key.wide |= (uint64_t)blob_table_intern(&profile->view_stacks, view_stacks,
							VIEW_COUNT * sizeof(*view_stacks), NULL)
			    << 32;
	uint32_t id = key_table_intern(&profile->rows, key, NULL);
	amount_add(ARRAY_ENTRY(profile->amounts, struct amount, id), amount);
	amount_add(&profile->total, amount);
	return id;
}

static uint64_t add_without_wrapping(uint64_t a, uint64_t b)
{
	return a + MIN(b, UINT64_MAX - a);
}

void profile_add_loss(struct profile *profile, uint32_t unit, const char *cause, uint64_t count)
{
	struct key key = { profile_intern_string(profile, cause), unit };
	uint32_t id = key_table_intern(&profile->losses, key, NULL);
	uint64_t *sum = ARRAY_ENTRY(profile->loss_counts, uint64_t, id);
	*sum = add_without_wrapping(*sum, count);
}

void profile_add_note(struct profile *profile, const char *text)
{
	key_table_intern(&profile->notes, (struct key){ profile_intern_string(profile, text), 0 },
			 NULL);
}

void profile_add_command(struct profile *profile, uint32_t pid, uint32_t command)
{
	if (command)
		key_table_intern(&profile->commands, (struct key){ command, pid }, NULL);
}

struct profile_row profile_row(const struct profile *profile, uint32_t id)
{
	struct key key = profile->rows.keys[id];
	return (struct profile_row){
		.stack = profile->row_stacks ? profile->row_stacks[id] : key.narrow,
		.context =
			(const void *)blob_table_get(&profile->contexts, (uint32_t)key.wide)->data,
		.amount = g_array_index(profile->amounts, struct amount, id),
	};
}

struct profile_loss profile_loss(const struct profile *profile, uint32_t id)
{
	struct key key = profile->losses.keys[id];
	return (struct profile_loss){ key.narrow, key.wide,
				      g_array_index(profile->loss_counts, uint64_t, id) };
}

const char *profile_note(const struct profile *profile, uint32_t id)
{
	return profile_string(profile, profile->notes.keys[id].wide);
}

struct profile_command profile_command(const struct profile *profile, uint32_t id)
{
	struct key key = profile->commands.keys[id];
	return (struct profile_command){ key.narrow, profile_string(profile, key.wide) };
}

const struct profile_label *profile_labels(const struct profile *profile, uint32_t id,
					   size_t *count)
{
	const struct blob *blob = id ? blob_table_get(&profile->label_sets, id) : NULL;
	*count = blob ? blob->size / sizeof(struct profile_label) : 0;
	return blob ? (const void *)blob->data : NULL;
}

uint64_t profile_lost(const struct profile *profile, Profd__V1__LossUnit unit)
{
	uint64_t sum = 0;
	for (uint32_t id = 1; id <= profile->losses.count; id++) {
		struct profile_loss loss = profile_loss(profile, id);
		if (loss.unit == (uint32_t)unit)
			sum = add_without_wrapping(sum, loss.count);
	}
	return sum;
}

uint64_t profile_lost_of_metric(const struct profile *profile)
{
	if (profile->hits)
		return profile_lost(profile, PROFD__V1__LOSS_UNIT__LOSS_UNIT_KERNEL_HITS);
	return profile_lost(profile, profile->metric->events
					     ? PROFD__V1__LOSS_UNIT__LOSS_UNIT_EVENTS
					     : PROFD__V1__LOSS_UNIT__LOSS_UNIT_SAMPLES);
}

uint64_t profile_truncated_samples(const struct profile *profile)
{
	uint64_t sum = 0;
	for (size_t i = 0; i < TRUNCATION_COUNT; i++)
		sum += profile->truncated_samples[i];
	return sum;
}

struct name_coverage profile_name_coverage(const struct profile *profile)
{
	struct name_coverage sum = { 0 };
	for (guint i = 0; i < profile->name_coverage->len; i++) {
		sum.named += g_array_index(profile->name_coverage, struct name_coverage, i).named;
		sum.unnamed +=
			g_array_index(profile->name_coverage, struct name_coverage, i).unnamed;
	}
	return sum;
}

struct counter profile_counter(const struct profile *profile)
{
	return (struct counter){ .period = profile->settings.period };
}

uint64_t counter_take(struct counter *counter, uint64_t weight)
{
	uint64_t before = counter->count;
	counter->weight += weight;
	counter->count = (counter->weight + counter->period / 2) / counter->period;
	return counter->count - before;
}
