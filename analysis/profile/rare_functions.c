/* The samples that a function needs double with each further set of them. */
#include "analysis/profile/rare_functions.h"

#include "analysis/profile/row_views.h"

#define FUNCTIONS_IN_A_SET 2048
#define FEWEST_SAMPLES 4u

bool rare_functions_admit(struct profile *profile, const struct segment *segment,
			  const struct segment_line *line, uint64_t samples)
{
	if (!profile->admitted_functions)
		profile->admitted_functions = g_hash_table_new(NULL, NULL);
	void *key = GSIZE_TO_POINTER((size_t)g_str_hash(segment_string(segment, line->signature))
					     << 32 |
				     g_str_hash(segment_string(segment, line->file)));
	if (g_hash_table_contains(profile->admitted_functions, key))
		return true;
	guint sets = g_hash_table_size(profile->admitted_functions) / FUNCTIONS_IN_A_SET;
	if (sets && samples >> MIN(sets, 32) < FEWEST_SAMPLES)
		return false;
	g_hash_table_add(profile->admitted_functions, key);
	return true;
}

uint32_t rare_functions_frame(struct profile *profile)
{
	return profile_add_marker(profile, "[rare functions]");
}
