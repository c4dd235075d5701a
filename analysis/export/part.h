/* Writes the part of one recording that a filter keeps, as a recording of its own. It holds nothing
 * of the processes, threads, labels and times that are left out. */
#pragma once

#include "analysis/profile/filter.h"

struct part_options {
	const struct filter *filter;
	/* The start_unix_time of the first recording. */
	uint64_t origin;
	/* For the flight recorder, whose filter is no choice of the user's. */
	bool keeps_target_and_notes;
	packet_handler *handler;
	void *data;
};

struct part;

/* @header has at most 64 registers. Borrows the filter and @segment. */
struct part *part_new(const struct part_options *options, const Profd__V1__Header *header,
		      struct segment *segment);
void part_free(struct part *part);

/* Takes each later packet but a reset, once it has been checked and the segment has it. */
void part_add(struct part *part, const Profd__V1__Packet *packet);

/* At a reset: the first while the old segment lives, and the second with the new one. */
void part_end_segment(struct part *part);
void part_start_segment(struct part *part, struct segment *segment);

/* Writes the rest, while the last segment lives. True if the part has any event. */
bool part_finish(struct part *part);
