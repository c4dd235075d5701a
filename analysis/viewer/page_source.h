/* The source text and instructions of a layer's heaviest functions, for the page. */
#pragma once

#include "analysis/output/json_emitter.h"
#include "analysis/profile/call_tree.h"

/* Writes the object "source" of the layer of @profile, which is @recording or one of its parts.
 * @recording has a finder, and @tree has had @profile added. page/source.js has the types. */
void page_source_write(struct json_emitter *json, struct call_tree *tree,
		       const struct profile *recording, const struct profile *profile);
