/* The site of an allocation, a lock wait or a throw is the function that asked for it: the
 * innermost of the user's, and not `operator new`, std::vector or strdup(). A profile of such
 * events holds each stack only as far as its site, so that all views agree on it. */
#pragma once

#include "analysis/profile/profile.h"
#include "analysis/profile/segment.h"

struct stack_site {
	/* The segment's stack whose innermost frame holds the site; 0 if there is none. */
	uint32_t stack;
	/* How many of that frame's lines are functions that were inlined into the site. */
	uint32_t inlined_below;
};

struct site_finder;

/* @segment must not change while the finder lives. */
struct site_finder *site_finder_new(const struct segment *segment);
void site_finder_free(struct site_finder *finder);
struct stack_site site_finder_find(struct site_finder *finder, uint32_t stack);

struct site {
	uint32_t function;
	struct amount amount;
	/* The part of its weight that is labelled as mapped memory. */
	uint64_t mapped;
};

/* Of struct site, the greatest weight first. */
GArray *rank_sites(const struct profile *profile);
uint64_t sites_sum_mapped(const GArray *ranking);
