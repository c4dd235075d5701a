/* The samples and wakes that a query takes from one segment. The history tells of each waiting
 * thread at every flush; here the samples of one wait become one, so idle threads cost little. */
#pragma once

#include "analysis/profile/excerpt.h"

struct chosen_samples {
	/* Of struct stream_sample. */
	GArray *samples;
	/* By the segment's thread: the index of its latest wait, plus one. */
	GArray *latest_waits;
	/* Of struct wake_entry; and whether any of those is the end of a wait. */
	GArray *entries;
	bool has_wakes;
};

void chosen_samples_init(struct chosen_samples *chosen);
void chosen_samples_clear(struct chosen_samples *chosen);

/* The numbers of @sample have been checked. */
void chosen_samples_add(struct chosen_samples *chosen, const struct stream_sample *sample);
/* An outsider that still has a thread's number is written with that one's pid and name. */
void chosen_samples_add_entry(struct chosen_samples *chosen, const struct wake_entry *entry);
/* @is_for_owner is as in excerpt_new(). */
void chosen_samples_write(const struct chosen_samples *chosen, const struct segment *segment,
			  struct stream_writer *stream, bool is_for_owner);
void chosen_samples_empty(struct chosen_samples *chosen);
