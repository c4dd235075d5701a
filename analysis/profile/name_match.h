/* Finds functions by a name as people type it. */
#pragma once

#include "analysis/profile/ranking.h"

/* A command takes the functions that match best. Letter case does not count. */
enum name_match {
	MATCH_NONE,
	/* Without its outer scopes: "validate" or "Order::validate" for
	 * "svc::Order<int>::validate(bool)". It may be a glob. */
	MATCH_OWN_NAME,
	/* With all its scopes, and with or without its brackets; or a glob for that. */
	MATCH_WHOLE_NAME,
};

/* In any letter case. A text such as "operator[]" matches itself too. */
bool glob_matches(const char *glob, const char *text);

enum name_match name_match(const char *typed, const char *name, const char *bare_name);

/* The sampled functions that match @typed best, as a new array of struct rank, with the greatest
 * self time first. */
GArray *match_functions(const struct profile *profile, const char *typed);

/* For a name that matches nothing: a sentence that says so, and after a newline the sampled
 * functions with a similar name, or else another cure. To be freed. */
char *explain_no_match(const struct profile *profile, const char *typed);
