/* Sums amounts by stack and context under a segment's numbers, until the segment ends and they can
 * be carried into a profile. */
#pragma once

#include "analysis/profile/filter.h"
#include "analysis/profile/merger.h"

struct event_scene;

struct tallies {
	struct profile *profile;
	/* A tally's key is its wait object, stack and context; its amount has the same number. */
	struct key_table contexts, keys;
	GArray *amounts;
	/* The profile's moments from here on have a tally's number for their row. */
	guint first_unsettled_moment;
};

/* Where an amount went, so that it can be changed later, even after its segment's end. */
struct tally_place {
	/* Of a tally, or once settled of a profile's row. 0 for what a filter left out. */
	uint32_t id;
	bool is_settled;
	/* In a timed profile, the index of its moment. */
	guint moment;
};

/* Borrows @profile. */
void tallies_init(struct tallies *tallies, struct profile *profile);
void tallies_clear(struct tallies *tallies);

/* The number of @sample's tally. Adds nothing. */
uint32_t tallies_intern(struct tallies *tallies, const struct stream_sample *sample);

/* Adds the count and weight of @sample. */
struct tally_place tallies_add(struct tallies *tallies, const struct stream_sample *sample);

/* Adds @amount, which may be the negative of one that was added. */
void tallies_adjust(struct tallies *tallies, struct tally_place place, struct amount amount);

/* Leaves all out of the profile. */
void tallies_drop(struct tallies *tallies);

/* Carries all into the profile, and starts afresh. Updates @places, which point to struct
 * tally_place, or is NULL. */
void tallies_settle(struct tallies *tallies, const struct event_scene *scene, GPtrArray *places);
