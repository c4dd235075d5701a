/* Chooses among the sample types of a pprof profile, and knows their units. */
#pragma once

#include "analysis/import/conversion.h"
#include "analysis/import/pprof_index.h"

struct pprof_choice {
	/* Among a sample's values. The count's is -1 where there is none. */
	int weight_index, count_index;
	/* Turns a value into nanoseconds or bytes. */
	uint64_t factor;
};

/* Also fills the measure of @conversion. */
gboolean pprof_choose_measure(struct conversion *conversion, struct pprof_index *index,
			      struct pprof_choice *choice, GError **error);
