/* Estimates what kernel events cost their targets, and names those that slow them by a tenth. */
#pragma once

#include "collectors/capture.h"

struct probe_costs;

/* For the kernel events of @capture, once its scope is read and its total is checked. */
struct probe_costs *probe_costs_new(struct capture *capture);
void probe_costs_free(struct probe_costs *costs);

/* Takes running totals, of the event of that @index or of one of its system calls: how often the
 * kernel has run its handler, and the nanoseconds in which stacks were taken. Returns their cost. */
uint64_t probe_costs_add(struct probe_costs *costs, unsigned index, uint64_t hits,
			 uint64_t capture_time);
/* After each round of those calls. */
void probe_costs_judge(struct probe_costs *costs, bool is_last);
