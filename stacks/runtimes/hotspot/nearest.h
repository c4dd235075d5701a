/* Chooses a record for an instruction that has none. */
#pragma once

#include "stacks/runtimes/hotspot/nmethod.h"

/* NULL where the compiled method itself is likelier than any record. It reads a bounded number of
 * instructions. */
const struct pc_record *nmethod_nearest_record(const struct hotspot *jvm,
					       const struct nmethod *nmethod, const GArray *records,
					       uint32_t position);
