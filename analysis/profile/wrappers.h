/* Finds the rows that only repeat the next one in a ranking by total time. */
#pragma once

#include "analysis/profile/ranking.h"

/* Takes the wrappers out of a @ranking of functions or, with @by_line, of lines; returns how many.
 *
 * A wrapper spends nearly all its time in one callee, which has nearly no other caller. Of a chain
 * of them there stays the function at its end, and the last one of each namespace or module that
 * does not come with the language. */
guint ranking_drop_wrappers(GArray *ranking, const struct profile *profile, bool by_line);
