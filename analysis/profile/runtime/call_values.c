/* Each slot has a bounded table of values, so the first that it sees have exact counts. */
#include "analysis/profile/runtime/call_values.h"

#include <string.h>

#include <profd/agent.h>

#include "analysis/profile/order.h"

static void value_count_free(void *data)
{
	g_free(((struct value_count *)data)->text);
	g_free(data);
}

/* @owner is whatever stands for the method. */
static struct value_slot *find_slot(struct key_table *keys, GArray *slots, uint32_t owner,
				    struct value_slot like)
{
	struct key key = { (uint64_t)owner << 32 | like.index, like.kind };
	uint32_t id = key_table_intern(keys, key, NULL);
	if (id > slots->len) {
		like.count = 0;
		like.values =
			g_hash_table_new_full(g_str_hash, g_str_equal, NULL, value_count_free);
		g_array_append_val(slots, like);
	}
	return &g_array_index(slots, struct value_slot, id - 1);
}

static void count_value(struct value_slot *slot, const char *text, uint64_t count)
{
	struct value_count *value = g_hash_table_lookup(slot->values, text);
	if (!value && g_hash_table_size(slot->values) < MOST_VALUES_OF_A_SLOT) {
		value = g_new0(struct value_count, 1);
		value->text = g_strdup(text);
		g_hash_table_insert(slot->values, value->text, value);
	}
	if (value)
		value->count += count;
}

void call_values_take(struct runtime_reading *reading, const struct seen_event *seen)
{
	const uint64_t *fields = seen->event->fields;
	if (!seen->is_admitted || fields[2] > PROFD_CALL_RESULT)
		return;
	struct value_slot *slot =
		find_slot(&reading->summary->value_keys, reading->summary->value_slots,
			  reading_find(reading, SPACE_METHOD, fields[0]),
			  (struct value_slot){ .kind = fields[2], .index = (uint32_t)fields[3] });
	if (!slot->count++)
		slot->name = reading_string(reading, seen, 4);
	count_value(slot, segment_string(reading->scene->segment, fields[5]), 1);
}

static int compare_slots(const void *left, const void *right, void *data)
{
	const struct value_slot *a = left, *b = right;
	const uint64_t *calls = data;
	return COMPARE(calls[b->method], calls[a->method]) ?: COMPARE(a->method, b->method) ?: COMPARE(a->kind, b->kind) ?: COMPARE(a->index, b->index);
}

GArray *rank_value_slots(const struct profile *profile)
{
	const struct runtime_summary *summary = profile->runtime;
	GArray *ranking = value_slots_new();
	g_auto(key_table) keys;
	key_table_init(&keys);
	g_autofree uint64_t *calls = g_new0(uint64_t, blob_table_count(&profile->strings) + 1);
	for (guint i = 0; i < summary->value_slots->len; i++) {
		struct value_slot part = g_array_index(summary->value_slots, struct value_slot, i);
		part.method =
			runtime_managed(summary, summary->value_keys.keys[i + 1].wide >> 32)->name;
		struct value_slot *whole = find_slot(&keys, ranking, part.method, part);
		whole->count += part.count;
		calls[part.method] = MAX(calls[part.method], whole->count);
		g_autoptr(GArray) values = value_slot_rank(&part);
		for (guint v = 0; v < values->len; v++) {
			const struct value_count *value =
				&g_array_index(values, struct value_count, v);
			count_value(whole, value->text, value->count);
		}
	}
	g_array_sort_with_data(ranking, compare_slots, calls);
	return ranking;
}

static int compare_values(const void *left, const void *right)
{
	const struct value_count *a = left, *b = right;
	return COMPARE(b->count, a->count) ?: strcmp(a->text, b->text);
}

GArray *value_slot_rank(const struct value_slot *slot)
{
	GArray *ranking = g_array_new(FALSE, FALSE, sizeof(struct value_count));
	GHashTableIter each;
	g_hash_table_iter_init(&each, slot->values);
	for (void *value; g_hash_table_iter_next(&each, NULL, &value);)
		g_array_append_vals(ranking, value, 1);
	g_array_sort(ranking, compare_values);
	return ranking;
}

const char *value_slot_kind(const struct value_slot *slot)
{
	static const char *const kinds[] = {
		[PROFD_CALL_THIS] = "this",
		[PROFD_CALL_ARGUMENT] = "argument",
		[PROFD_CALL_LOCAL] = "local",
		[PROFD_CALL_RESULT] = "result",
	};
	return kinds[slot->kind];
}
