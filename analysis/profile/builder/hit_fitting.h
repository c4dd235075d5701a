/* Makes a recording's rows add up to the kernel's count. Where the two differ only by the chance of
 * sampling, the estimates in all rows are scaled alike. A greater lack becomes a row of its own. */
#pragma once

#include "analysis/profile/builder/hit_sums.h"

/* Once, after @sums has been settled for the last time. */
void hit_sums_fit(struct hit_sums *sums, bool has_lost_hits);
