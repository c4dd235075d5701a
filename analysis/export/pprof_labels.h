/* The labels that a profile's samples have in pprof. */
#pragma once

#include "analysis/profile/profile.h"

struct pprof_labels {
	struct blob_table texts;
	/* Arrays of struct profile_label, whose keys and values are numbers of those texts. */
	struct blob_table sets;
	/* By the profile's context number. */
	uint32_t *set_of_context;
	/* Of uint32_t: the keys that had to go for the limit's sake. */
	GArray *dropped_keys;
};

/* Unless @most_sets is 0, the labels are for a store that makes a series of each set: they hold
 * nothing that is new with each process or thread, and make no more than so many sets. */
void pprof_labels_init(struct pprof_labels *labels, const struct profile *profile,
		       uint32_t most_sets);
void pprof_labels_clear(struct pprof_labels *labels);

static inline const char *pprof_labels_text(const struct pprof_labels *labels, uint32_t id)
{
	return blob_table_get(&labels->texts, id)->data;
}

static inline const struct profile_label *pprof_labels_of_set(const struct pprof_labels *labels,
							      uint32_t set, size_t *count)
{
	const struct blob *blob = blob_table_get(&labels->sets, set);
	*count = blob->size / sizeof(struct profile_label);
	return (const void *)blob->data;
}
