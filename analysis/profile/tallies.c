/* Interns what samples share, so that names and filters are looked at once for each kind. */
#include "analysis/profile/tallies.h"

#include "analysis/profile/events.h"

#define STATE_BITS 3
#define GIL_BITS 2

void tallies_init(struct tallies *tallies, struct profile *profile)
{
	tallies->profile = profile;
	const GArray *moments = profile->sample_times.moments;
	tallies->first_unsettled_moment = moments ? moments->len : 0;
	key_table_init(&tallies->contexts);
	key_table_init(&tallies->keys);
	tallies->amounts = g_array_new(FALSE, TRUE, sizeof(struct amount));
}

void tallies_clear(struct tallies *tallies)
{
	key_table_clear(&tallies->contexts);
	key_table_clear(&tallies->keys);
	g_array_unref(tallies->amounts);
}

static struct key pack_context(const struct stream_sample *sample)
{
	uint32_t gil = (uint32_t)sample->gil < 1 << GIL_BITS ? sample->gil : 0;
	return (struct key){ (uint64_t)sample->thread << 32 | sample->label_set,
			     (sample->system_call << GIL_BITS | gil) << STATE_BITS |
				     MIN((uint32_t)sample->state, STATE_UNKNOWN) };
}

static struct stream_sample unpack(const struct tallies *tallies, uint32_t id)
{
	struct key tally = tallies->keys.keys[id];
	struct key context = tallies->contexts.keys[tally.narrow];
	return (struct stream_sample){ .stack = (uint32_t)tally.wide,
				       .wait_object = tally.wide >> 32,
				       .thread = context.wide >> 32,
				       .label_set = (uint32_t)context.wide,
				       .system_call = context.narrow >> (STATE_BITS + GIL_BITS),
				       .gil = context.narrow >> STATE_BITS & ((1 << GIL_BITS) - 1),
				       .state = context.narrow & ((1 << STATE_BITS) - 1) };
}

uint32_t tallies_intern(struct tallies *tallies, const struct stream_sample *sample)
{
	uint32_t context = key_table_intern(&tallies->contexts, pack_context(sample), NULL);
	uint32_t id = key_table_intern(
		&tallies->keys,
		(struct key){ (uint64_t)sample->wait_object << 32 | sample->stack, context }, NULL);
	g_array_set_size(tallies->amounts, tallies->keys.count + 1);
	return id;
}

struct tally_place tallies_add(struct tallies *tallies, const struct stream_sample *sample)
{
	uint32_t id = tallies_intern(tallies, sample);
	amount_add(&g_array_index(tallies->amounts, struct amount, id),
		   (struct amount){ sample->count, sample->weight });
	const struct sample_times *sample_times = &tallies->profile->sample_times;
	if (!sample_times->moments)
		return (struct tally_place){ .id = id };
	struct moment moment = { sample_times_time(sample_times, sample->time), sample->weight,
				 sample->count, id, false };
	g_array_append_val(sample_times->moments, moment);
	return (struct tally_place){ .id = id, .moment = sample_times->moments->len - 1 };
}

void tallies_adjust(struct tallies *tallies, struct tally_place place, struct amount amount)
{
	if (!place.id)
		return;
	GArray *amounts = place.is_settled ? tallies->profile->amounts : tallies->amounts;
	amount_add(&g_array_index(amounts, struct amount, place.id), amount);
	if (place.is_settled)
		amount_add(&tallies->profile->total, amount);
	if (tallies->profile->sample_times.moments) {
		struct moment *moment =
			sample_times_moment(&tallies->profile->sample_times, place.moment);
		moment->count += amount.samples;
		moment->weight += amount.weight;
	}
}

static void settle_moments(struct tallies *tallies, const uint32_t *rows)
{
	const struct sample_times *sample_times = &tallies->profile->sample_times;
	for (guint i = tallies->first_unsettled_moment;
	     sample_times->moments && i < sample_times->moments->len; i++)
		sample_times_moment(sample_times, i)->row =
			rows[sample_times_moment(sample_times, i)->row];
}

void tallies_drop(struct tallies *tallies)
{
	g_autofree uint32_t *no_rows = g_new0(uint32_t, tallies->keys.count + 1);
	settle_moments(tallies, no_rows);
}

void tallies_settle(struct tallies *tallies, const struct event_scene *scene, GPtrArray *places)
{
	if (!tallies->keys.count)
		return;
	/* By tally: first whether a place needs its row, then that row. */
	g_autofree uint32_t *rows = g_new0(uint32_t, tallies->keys.count + 1);
	for (guint i = 0; places && i < places->len; i++) {
		const struct tally_place *place = places->pdata[i];
		if (!place->is_settled && place->id)
			rows[place->id] = true;
	}
	struct merger *merger = merger_new(tallies->profile, scene->segment, scene->detail,
					   scene->filter->frames, scene->filter);
	for (uint32_t id = 1; id <= tallies->keys.count; id++) {
		struct stream_sample sample = unpack(tallies, id);
		struct amount amount = g_array_index(tallies->amounts, struct amount, id);
		bool is_wanted = (amount.samples || amount.weight || rows[id]) &&
				 filter_admits(scene->filter, scene->segment, &sample);
		rows[id] = is_wanted ? merger_add(merger, &sample, amount) : 0;
	}
	merger_finish(merger);
	settle_moments(tallies, rows);
	for (guint i = 0; places && i < places->len; i++) {
		struct tally_place *place = places->pdata[i];
		if (!place->is_settled)
			*place = (struct tally_place){ rows[place->id], true, place->moment };
	}
	tallies_clear(tallies);
	tallies_init(tallies, tallies->profile);
}
