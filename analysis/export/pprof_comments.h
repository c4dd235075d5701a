/* The notes, losses and commands of a profile, which pprof has no other place for. */
#pragma once

#include "analysis/export/pprof_labels.h"

/* Of strings, which may hold any text of a target. @most_samples is the limit past which samples
 * were drawn by lot, or 0 where none was. */
GPtrArray *pprof_comments_new(const struct profile *profile, const struct pprof_labels *labels,
			      uint32_t most_samples);
