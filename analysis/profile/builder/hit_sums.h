/* Sums one recording's hits for one metric, and keeps what hit_fitting.h needs to bring them to the
 * kernel's count. */
#pragma once

#include "analysis/profile/events.h"

/* A reading in which the kernel counted more than the hits stand for. */
struct hit_gap {
	int64_t time;
	uint64_t weight;
};

/* Of one system call, or of the whole event. */
struct hit_balance {
	/* One of the part's strings; 0 for the whole. */
	uint32_t call;
	/* Since the last reading: the hits' weights, and the kernel's count. */
	uint64_t new_weights, new_count;
	bool is_new;
	/* The same of all readings that lie within the filter's times. */
	uint64_t weights, count;
	/* Of the hits' sum, as an estimate. */
	double variance;
	/* Of struct hit_gap; NULL unless the profile is timed. */
	GArray *gaps;

	/* For the fitting: by how much the rows' estimates change, their sum, and how much of that
	 * sum has had its share. */
	int64_t change;
	uint64_t estimates, changed_estimates;
};

/* What this recording has added to a row. */
struct hit_row {
	struct hit_balance *balance;
	/* The second is the part of it that stands for occurrences which were not seen. */
	uint64_t weight, estimate;
};

struct hit_sums {
	const struct event_scene *scene;
	struct profile *part;
	struct hit_choice choice;
	struct tallies tallies;
	/* Of struct hit_row: by tally, and by the part's row. */
	GArray *unsettled, *rows;
	/* The part's moments from here on are this recording's. */
	guint first_moment;

	struct hit_balance *whole;
	/* Balances: by their calls, which owns them; and by the segment's string, with NULL for a call
	 * that is not chosen. */
	GHashTable *calls, *by_string;
	GPtrArray *new_balances;
	/* Whether the kernel has counted this measure for single calls, and for the event alone. */
	bool has_call_counts, has_whole_counts;
};

struct hit_sums *hit_sums_new(const struct event_scene *scene, struct profile *part,
			      struct hit_choice choice);
void hit_sums_free(struct hit_sums *sums);

/* Their numbers have been checked. Each is false past the limit on sums. */
bool hit_sums_add_hit(struct hit_sums *sums, const struct stream_sample *hit);
bool hit_sums_add_count(struct hit_sums *sums, const Profd__V1__KernelCount *count);
/* After its counts. The reading is of use only if it @is_within the filter's times. */
void hit_sums_end_reading(struct hit_sums *sums, uint64_t time, bool is_within);

/* At the segment's end. */
void hit_sums_settle(struct hit_sums *sums);
