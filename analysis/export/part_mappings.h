/* What a mapping counts for depends on earlier changes and on other threads'. This gives a copy
 * those that it needs, without their stacks. */
#pragma once

#include "analysis/export/part_events.h"
#include "analysis/profile/events.h"

struct part_mappings *part_mappings_new(const struct part_scene *scene);
void part_mappings_free(struct part_mappings *mappings);

/* Call these for every such event of a chosen process, before an admitted one is copied. */
void part_mappings_take(struct part_mappings *mappings, const struct seen_event *seen,
			uint32_t process);
void part_mappings_take_block(struct part_mappings *mappings, const struct seen_event *seen,
			      uint32_t process, uint64_t address);
