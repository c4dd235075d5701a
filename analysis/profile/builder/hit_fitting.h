/* Makes a recording's rows add up to the kernel's count. Where the two differ only by the chance of
 * sampling, the estimates in all rows are scaled alike. A greater lack becomes a row of its own.
 * The whole recording is fitted, and a filter takes its part of that, just as the page's do. */
#pragma once

#include "analysis/profile/builder/hit_sums.h"

/* Sets the change of @balance from its sums. Returns the lack that chance does not explain. */
uint64_t hit_balance_judge(struct hit_balance *balance, bool has_lost_hits);
/* The share of that change for the next @estimate. Those of all its estimates add up to it. */
int64_t hit_balance_take_change(struct hit_balance *balance, uint64_t estimate);

/* Once, after @sums has been settled for the last time. */
void hit_sums_fit(struct hit_sums *sums, bool has_lost_hits);
