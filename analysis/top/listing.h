/* The tables of `profd top`, as lines of text that are safe to show. */
#pragma once

#include "analysis/annotation/code_finder.h"
#include "analysis/profile/profile.h"

struct listing_row {
	char *text;
	/* Where the last column starts in the text. It may be too long for the screen. */
	size_t last_column;
	/* Names the row's function or thread, the same in every profile. NULL for a heading. */
	char *key;
	uint32_t tid;
};

/* Each is a new array of struct listing_row, whose first is a heading. All parked tasks
 * stand in one function, so where there are any, their waits take the place of self time. */
GArray *list_functions(const struct profile *profile, bool by_total, guint limit);
GArray *list_threads(const struct profile *profile, guint limit);
/* The function with @key, and then its callers and its callees. */
GArray *list_neighbours(const struct profile *profile, const char *key, guint limit);
/* Its lines and instructions. This may take long. */
GArray *list_annotation(const struct profile *profile, const char *key, struct code_finder *finder);
/* No more than a heading. */
GArray *list_message(const char *text);

/* "Last 5.00 s: 0.98 CPUs; " and the quality line. */
char *listing_summary(const struct profile *profile);
