/* Estimates what kernel events cost their targets, and names those that slow them by a tenth. */
#pragma once

#include "collectors/capture.h"

struct probe_costs;

/* For the kernel events of @capture, once its scope is read and its total is checked. */
struct probe_costs *probe_costs_new(struct capture *capture);
void probe_costs_free(struct probe_costs *costs);

/* Takes running totals, of the event of that @index or of one of its system calls: how often the
 * kernel has run its handler, and its other nanoseconds, as for taking stacks. Returns their cost.
 */
uint64_t probe_costs_add(struct probe_costs *costs, unsigned index, uint64_t hits,
			 uint64_t other_time);
/* The nanoseconds that @count system calls have lost in passing the hooks for other calls. */
uint64_t probe_costs_of_other_calls(struct probe_costs *costs, uint64_t count);
/* The same for the kernel's copies of so many stacks. */
uint64_t probe_costs_of_copies(struct probe_costs *costs, uint64_t count);
/* After each round of totals; at the end, after cpu_total_stop(). */
void probe_costs_judge(struct probe_costs *costs, bool is_last);
