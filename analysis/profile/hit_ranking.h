/* Sums the measures of one kernel event side by side: by site, by system call or by file. */
#pragma once

#include "analysis/profile/profile.h"

/* One event's parts, by measure. Only a system call has more than the first. */
struct hit_parts {
	const struct profile *each[HIT_MEASURES];
};

/* Of struct hit_parts. In one recording, the event of the profile's own metric is the first. */
GArray *profile_kernel_events(const struct profile *profile);

/* A site is the innermost function of the user's, as for a wait. */
enum hit_subject { HITS_BY_SITE, HITS_BY_CALL, HITS_BY_FILE };

/* Its texts are those of the parts. */
struct hit_rank {
	const char *name;
	/* A site's module, and the line in it that has the most; else empty and 0. */
	const char *module, *file;
	uint32_t line;
	uint64_t sums[HIT_MEASURES], hits;
};

/* Of struct hit_rank, the greatest by @order first. */
GArray *rank_hits(struct hit_parts parts, enum hit_subject by, enum hit_measure order);
/* Cuts @ranking to the @limit rows that have the greatest share of any measure, so that a rare but
 * slow call stays. Their order does not change. */
void hit_ranking_cut(GArray *ranking, struct hit_parts parts, guint limit);
