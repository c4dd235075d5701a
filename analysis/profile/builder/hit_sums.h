/* Sums one recording's hits for one metric, and keeps what hit_fitting.h needs to bring them to the
 * kernel's count. */
#pragma once

#include "analysis/profile/events.h"

/* A reading in which the kernel counted more than the hits stand for. */
struct hit_gap {
	uint64_t time, weight;
};

/* Of one system call, or of the whole event. */
struct hit_balance {
	/* One of the part's strings; 0 for the whole. */
	uint32_t call;
	/* Since the last reading: the hits' weights, and the kernel's count. */
	uint64_t new_weights, new_count;
	bool is_new;
	/* The part of those weights that an earlier reading has counted. */
	uint64_t late_weights;
	/* The same of all readings, whatever the filter. */
	uint64_t weights, count;
	/* Of the hits' sum, as an estimate. */
	double variance;
	/* Of struct hit_gap; NULL unless the profile is timed, or the filter has times. */
	GArray *gaps;

	/* For the fitting: by how much the groups' estimates change, their sum, and how much of
	 * that sum has had its share. */
	int64_t change;
	uint64_t estimates, changed_estimates;
};

/* The hits of one tally, with those that the filter leaves out. */
struct hit_group {
	struct hit_balance *balance;
	/* The second is the part of it that stands for occurrences which were not seen. */
	uint64_t weight, estimate;
	/* The parts of the weight that lie before the filter's times, and within them. */
	uint64_t earlier_weight, timely_weight;
	/* The segment's thread; and once settled the part's row, or 0 if it is left out. */
	uint32_t thread, row;
	/* For the fitting: by how much the weight changes, and how much of it has had its share. */
	int64_t change;
	uint64_t changed_weight;
};

struct hit_sums {
	const struct event_scene *scene;
	struct profile *part;
	struct hit_choice choice;
	struct tallies tallies;
	/* Of struct hit_group. This segment's follow the settled ones, in the order of their
	 * tallies. */
	GArray *groups;
	guint settled_count;
	/* Only for a brief profile: the balance and the row of each settled group. */
	struct key_table joined;
	/* The part's moments from here on are this recording's. The array has each one's group. */
	guint first_moment;
	GArray *moment_groups;
	/* What all hits have in common. NULL before the first; empty and 0 where they differ. */
	char *program;
	uint32_t pid;

	/* The kernel's counts are those of the hits between these times. */
	uint64_t counted_from, counted_until;
	struct hit_balance *whole;
	/* Balances: by their calls, which owns them; and by the segment's string, with NULL for a
	 * call that is not chosen. */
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
/* Only a reading that @is_timely, within the filter's times, tells of cost and multiplexing. */
bool hit_sums_add_count(struct hit_sums *sums, const Profd__V1__KernelCount *count, bool is_timely);
/* After its counts. A reading that began before the header has none, and @is_whole is false. */
void hit_sums_end_reading(struct hit_sums *sums, const Profd__V1__HitBatch *batch, bool is_whole);

/* At the segment's end. */
void hit_sums_settle(struct hit_sums *sums);
