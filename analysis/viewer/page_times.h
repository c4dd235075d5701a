/* The part of the page's data that says when things happened. */
#pragma once

#include "analysis/output/json_emitter.h"
#include "analysis/profile/profile.h"

/* For the layer of live bytes, the part of @profile that has the blocks which were freed. They
 * count in a range that ends before their free. NULL for other layers, and where none was freed. */
const struct profile *page_freed_blocks(const struct profile *profile, const struct profile *layer);

/* @layers are @profile and some of its parts. */
void page_times_write(struct json_emitter *json, const struct profile *profile,
		      const struct profile *const *layers, size_t layer_count);
