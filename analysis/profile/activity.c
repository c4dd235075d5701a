/* Sums by slot and tally until the segment ends, which takes no hashing; then by slot and row. */
#include "analysis/profile/activity.h"

#include "analysis/profile/order.h"
#include "analysis/profile/ranking.h"
#include "base/clock.h"

#define MOST_SLOTS 720
#define SHORTEST_RECORDING (5 * SECOND)
/* Of a sample with more ticks than these seconds hold, the earliest count later than they were. */
#define LONGEST_SPREAD 60

struct entry {
	struct tally_place place;
	uint64_t slot, weight;
};

struct activity *activity_new(void)
{
	struct activity *activity = g_new(struct activity, 1);
	*activity = (struct activity){
		.width = 1,
		.first = UINT64_MAX,
		.weights = g_array_new(FALSE, TRUE, sizeof(uint64_t)),
		.entries = g_array_new(FALSE, FALSE, sizeof(struct entry)),
		/* By tally: its last entry, counted from 1. */
		.latest_entries = g_array_new(FALSE, TRUE, sizeof(guint)),
	};
	key_table_init(&activity->keys);
	return activity;
}

void activity_free(struct activity *activity)
{
	key_table_clear(&activity->keys);
	g_array_unref(activity->weights);
	g_array_unref(activity->entries);
	g_array_unref(activity->latest_entries);
	g_free(activity);
}

static void add_entry(struct activity *activity, struct entry entry)
{
	guint *latest = ARRAY_ENTRY(activity->latest_entries, guint, entry.place.id);
	struct entry *entries = (struct entry *)activity->entries->data;
	if (*latest && entries[*latest - 1].slot == entry.slot)
		entries[*latest - 1].weight += entry.weight;
	else
		*latest = g_array_append_val(activity->entries, entry)->len;
}

static void add_weight(struct key_table *keys, GArray *weights, struct key key, uint64_t weight)
{
	uint32_t id = key_table_intern(keys, key, NULL);
	*ARRAY_ENTRY(weights, uint64_t, id) += weight;
}

/* Each width is a multiple of those before it. */
static uint64_t choose_width(uint64_t width, uint64_t seconds)
{
	static const uint64_t round_widths[] = { 2, 10, 30, 60, 300, 900, 3600 };
	for (size_t i = 0; seconds / width > MOST_SLOTS; i++)
		width = i < G_N_ELEMENTS(round_widths) ? MAX(round_widths[i], width) : 2 * width;
	return width;
}

static void widen_slots(struct activity *activity, uint64_t width)
{
	uint64_t factor = width / activity->width;
	activity->width = width;
	struct key_table keys = activity->keys;
	g_autoptr(GArray) weights = activity->weights, entries = activity->entries;
	key_table_init(&activity->keys);
	activity->weights = g_array_new(FALSE, TRUE, sizeof(uint64_t));
	for (uint32_t id = 1; id <= keys.count; id++)
		add_weight(&activity->keys, activity->weights,
			   (struct key){ keys.keys[id].wide / factor, keys.keys[id].narrow },
			   g_array_index(weights, uint64_t, id));
	key_table_clear(&keys);
	activity->entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
	g_array_set_size(activity->latest_entries, 0);
	for (guint i = 0; i < entries->len; i++) {
		struct entry entry = g_array_index(entries, struct entry, i);
		entry.slot /= factor;
		add_entry(activity, entry);
	}
}

static void add_second(struct activity *activity, struct tally_place place, uint64_t second,
		       uint64_t weight)
{
	if (second < activity->first || second > activity->last) {
		activity->first = MIN(activity->first, second);
		activity->last = MAX(activity->last, second);
		uint64_t width = choose_width(activity->width, activity->last - activity->first);
		if (width != activity->width)
			widen_slots(activity, width);
	}
	add_entry(activity, (struct entry){ place, second / activity->width, weight });
}

void activity_add(struct activity *activity, struct tally_place place,
		  const struct stream_sample *sample, uint64_t shift)
{
	if (sample->state != PROFD__V1__THREAD_STATE__THREAD_STATE_RUNNING)
		return;
	uint64_t second = (sample->time + shift) / SECOND, left = sample->weight;
	/* As --from and --to would part its ticks. */
	for (int i = 0; sample->count > 1 && second && i < LONGEST_SPREAD; i++, second--) {
		struct stream_sample early = *sample;
		if (!time_window_clip((struct time_window){ 0, second * SECOND - shift }, &early) ||
		    early.weight > left)
			break;
		add_second(activity, place, second, left - early.weight);
		left = early.weight;
	}
	add_second(activity, place, second, left);
}

void activity_add_places(struct activity *activity, GPtrArray *places)
{
	for (guint i = 0; i < activity->entries->len; i++)
		g_ptr_array_add(places, &g_array_index(activity->entries, struct entry, i).place);
}

void activity_settle(struct activity *activity)
{
	const struct entry *entries = (const void *)activity->entries->data;
	guint count = activity->entries->len;
	for (guint i = 0; i < count; i++) {
		struct key key = { entries[i].slot, entries[i].place.id };
		if (key.narrow)
			add_weight(&activity->keys, activity->weights, key, entries[i].weight);
	}
	g_array_set_size(activity->entries, 0);
	g_array_set_size(activity->latest_entries, 0);
}

static int compare_weights(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Of the slots that were recorded: the gaps of a history are no idle time. */
static uint64_t find_median(const uint64_t *slots, size_t count, uint64_t recorded_count)
{
	g_autofree uint64_t *sorted = g_memdup2(slots, count * sizeof(*slots));
	qsort(sorted, count, sizeof(*sorted), compare_weights);
	return recorded_count / 2 < count ? sorted[count - 1 - recorded_count / 2] : 0;
}

/* The number of the heaviest key, or 0. */
static uint32_t find_heaviest(const struct key_table *keys, const GArray *weights, uint32_t narrow)
{
	const uint64_t *each = (const void *)weights->data;
	uint32_t best = 0;
	for (uint32_t id = 1; id <= keys->count; id++)
		if (keys->keys[id].narrow == narrow && (!best || each[id] > each[best]))
			best = id;
	return best;
}

static void find_what_ran(const struct profile *profile, const uint32_t *user_functions,
			  struct busy_interval *interval)
{
	const struct activity *activity = profile->activity;
	/* A key is a program under UINT32_MAX, or a function under its program. */
	struct key_table keys;
	key_table_init(&keys);
	g_autoptr(GArray) weights = g_array_new(FALSE, TRUE, sizeof(uint64_t));
	for (uint32_t id = 1; id <= activity->keys.count; id++) {
		struct key key = activity->keys.keys[id];
		uint64_t time = key.wide * activity->width * SECOND;
		if (time < interval->start || time >= interval->end)
			continue;
		struct profile_row row = profile_row(profile, key.narrow);
		uint32_t program = profile_thread(profile, row.context->thread)->process_name;
		const struct profile_frame *leaf =
			profile_frame(profile, profile_stack_frame(profile, row.stack));
		uint32_t function = user_functions[row.stack] ?: leaf->lines[0].function;
		uint64_t weight = g_array_index(activity->weights, uint64_t, id);
		add_weight(&keys, weights, (struct key){ program, UINT32_MAX }, weight);
		add_weight(&keys, weights, (struct key){ function, program }, weight);
	}
	uint32_t program = find_heaviest(&keys, weights, UINT32_MAX);
	interval->program = keys.keys[program].wide;
	interval->program_weight = g_array_index(weights, uint64_t, program);
	uint32_t function = find_heaviest(&keys, weights, interval->program);
	interval->function = keys.keys[function].wide;
	interval->function_weight = g_array_index(weights, uint64_t, function);
	key_table_clear(&keys);
}

/* Takes the busiest of @slots and its neighbours out of them. Without weight if none is above the
 * @median. Its times count slots. */
static struct busy_interval take_busiest(uint64_t *slots, size_t count, uint64_t median)
{
	size_t peak = 0;
	for (size_t i = 1; i < count; i++)
		peak = slots[i] > slots[peak] ? i : peak;
	struct busy_interval interval = { .start = peak, .end = peak + 1 };
	if (slots[peak] <= median)
		return interval;
	uint64_t least = median + (slots[peak] - median) / 4;
	while (interval.start && slots[interval.start - 1] > least)
		interval.start--;
	while (interval.end < count && slots[interval.end] > least)
		interval.end++;
	for (size_t i = interval.start; i < interval.end; i++) {
		interval.weight += slots[i];
		slots[i] = 0;
	}
	return interval;
}

GArray *rank_busy_intervals(const struct profile *profile, guint limit)
{
	GArray *ranking = g_array_new(FALSE, FALSE, sizeof(struct busy_interval));
	const struct activity *activity = profile->activity;
	if (!activity || !activity->keys.count || profile->duration < SHORTEST_RECORDING)
		return ranking;
	uint64_t first = activity->first / activity->width, length = activity->width * SECOND;
	size_t count = activity->last / activity->width - first + 1;
	if (first + count > PROFILE_MAX_SUM / length)
		return ranking;
	g_autofree uint64_t *slots = g_new0(uint64_t, count);
	for (uint32_t id = 1; id <= activity->keys.count; id++)
		slots[activity->keys.keys[id].wide - first] +=
			g_array_index(activity->weights, uint64_t, id);
	uint64_t median = find_median(slots, count, profile->duration / length);
	g_autofree uint32_t *user_functions = find_own_functions(profile);
	while (ranking->len < limit) {
		struct busy_interval interval = take_busiest(slots, count, median);
		if (!interval.weight)
			break;
		interval.start = (first + interval.start) * length;
		interval.end = (first + interval.end) * length;
		find_what_ran(profile, user_functions, &interval);
		g_array_append_val(ranking, interval);
	}
	return ranking;
}
