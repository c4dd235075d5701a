/* Adds sampled blocks and mappings to the metrics alloc-bytes and live-bytes, and takes them out of
 * the second as they are freed. */
#pragma once

#include "analysis/profile/events.h"

struct block_sums {
	const struct event_scene *scene;
	struct tallies allocated, live;
	/* A block has been freed that the profile had already counted. */
	bool is_name_coverage_stale;
};

struct counted_block {
	/* What is still live. */
	struct amount amount;
	/* Among the live bytes, and among the allocated ones. */
	struct tally_place place, allocation;
};

void block_sums_init(struct block_sums *sums, const struct event_scene *scene);
void block_sums_clear(struct block_sums *sums);

/* @seen has a weight and a stack, and was sampled by its @size, of which @used bytes count. With a
 * @block, it is live too. Returns whether that was filled in. */
bool block_sums_add(struct block_sums *sums, const struct seen_event *seen, uint64_t size,
		    uint64_t used, struct counted_block *block);

/* Frees @part of @block's amount. With --to, live means live at that time, so later ones do not. */
void block_sums_release(struct block_sums *sums, struct counted_block *block, struct amount part,
			uint64_t time);

/* Takes @part out of the live bytes and @allocated out of the allocated ones, as if never counted.
 */
void block_sums_retract(struct block_sums *sums, struct counted_block *block, struct amount part,
			struct amount allocated);

/* @places points to the `place` of each block that may still be released, and @allocations to the
 * `allocation` of each that may be retracted. */
void block_sums_settle(struct block_sums *sums, GPtrArray *places, GPtrArray *allocations);
