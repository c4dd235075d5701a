/* Weighs samples, and keeps the times of their frees for the page. */
#include "analysis/profile/block_sums.h"

#include "analysis/profile/name_coverage.h"

/* No allocation is as large as the address space, so that sums stay far from their limit. */
#define GREATEST_WEIGHT (UINT64_C(1) << 47)

void block_sums_init(struct block_sums *sums, const struct event_scene *scene)
{
	*sums = (struct block_sums){ .scene = scene };
	tallies_init(&sums->allocated, profile_part(scene->profile, METRIC_ALLOC_BYTES));
	tallies_init(&sums->live, profile_part(scene->profile, METRIC_LIVE_BYTES));
}

void block_sums_clear(struct block_sums *sums)
{
	tallies_clear(&sums->allocated);
	tallies_clear(&sums->live);
}

/* A sample stands for as many allocations of its size as make up its weight. */
static struct stream_sample sample_of(const struct seen_event *seen, uint64_t size)
{
	const uint64_t *fields = seen->event->fields;
	uint64_t weight = fields[event_type_field(seen->type, "weight", FIELD_TYPE(BYTES))];
	weight = MIN(weight, GREATEST_WEIGHT);
	uint64_t count = size && size < weight ? (weight + size / 2) / size : 1;
	return (struct stream_sample){
		.time = seen->event->time,
		.weight = weight,
		.count = MIN(count, UINT32_MAX),
		.thread = seen->event->thread,
		.label_set = seen->event->label_set,
		.stack = fields[event_type_field(seen->type, "stack", FIELD_TYPE(STACK))],
	};
}

static struct tally_place add(struct tallies *tallies, const struct stream_sample *sample,
			      bool is_estimate)
{
	struct tally_place place = tallies_add(tallies, sample);
	const struct sample_times *times = &tallies->profile->sample_times;
	if (times->moments)
		sample_times_moment(times, place.moment)->is_exact = !is_estimate;
	return place;
}

bool block_sums_add(struct block_sums *sums, const struct seen_event *seen, uint64_t size,
		    uint64_t used, struct counted_block *block)
{
	const struct event_scene *scene = sums->scene;
	struct stream_sample sample = sample_of(seen, size);
	bool is_estimate = sample.weight != size;
	if (used < size)
		sample.weight = (unsigned __int128)sample.weight * used / size;
	struct counted_block counted = { .amount = { sample.count, sample.weight } };
	if (!profile_record(sums->allocated.profile, counted.amount))
		return false;
	scene->profile->estimating_samples += seen->is_admitted && is_estimate;
	bool is_in_time = event_scene_holds(scene, seen->event);
	if (is_in_time)
		counted.allocation = add(&sums->allocated, &sample, is_estimate);
	if (!block || sample.time >= scene->window.end ||
	    !profile_record(sums->live.profile, counted.amount))
		return false;
	if (is_in_time)
		counted.place = add(&sums->live, &sample, is_estimate);
	*block = counted;
	return true;
}

static void subtract(struct block_sums *sums, struct tallies *tallies, struct tally_place place,
		     struct amount part)
{
	struct amount negative = { -part.samples, -part.weight };
	amount_add(&tallies->profile->recorded, negative);
	tallies_adjust(tallies, place, negative);
	sums->is_name_coverage_stale |= place.is_settled;
}

static void end_life(struct block_sums *sums, struct counted_block *block, struct amount part)
{
	amount_add(&block->amount, (struct amount){ -part.samples, -part.weight });
	subtract(sums, &sums->live, block->place, part);
}

void block_sums_release(struct block_sums *sums, struct counted_block *block, struct amount part,
			uint64_t time)
{
	if (time >= sums->scene->window.end)
		return;
	end_life(sums, block, part);
	struct sample_times *times = &sums->allocated.profile->sample_times;
	struct block_free freed = { sample_times_time(times, time), part.weight, part.samples,
				    block->allocation.moment };
	if (block->allocation.id && times->frees)
		g_array_append_val(times->frees, freed);
}

void block_sums_retract(struct block_sums *sums, struct counted_block *block, struct amount part,
			struct amount allocated)
{
	end_life(sums, block, part);
	subtract(sums, &sums->allocated, block->allocation, allocated);
}

void block_sums_settle(struct block_sums *sums, GPtrArray *places, GPtrArray *allocations)
{
	tallies_settle(&sums->allocated, sums->scene, allocations);
	tallies_settle(&sums->live, sums->scene, places);
	if (sums->is_name_coverage_stale) {
		name_coverage_retake(sums->allocated.profile);
		name_coverage_retake(sums->live.profile);
	}
	sums->is_name_coverage_stale = false;
}
