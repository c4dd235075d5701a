/* A mark of truncation is no frame, and counts only where it stands for the root. */
#include "analysis/profile/name_coverage.h"

#include <string.h>

#include "analysis/profile/order.h"

static bool is_named(const struct profile_frame *frame)
{
	return frame->source >= NAME_FROM_SYMBOL_TABLE;
}

void name_coverage_add(struct profile *profile, const struct profile_frame *frame,
		       bool is_outermost, uint64_t samples)
{
	if (frame->kind == PROFD__V1__FRAME_KIND__FRAME_KIND_TRUNCATED) {
		size_t cause = frame->offset < TRUNCATION_COUNT ? frame->offset : 0;
		profile->truncated_samples[cause] += is_outermost ? samples : 0;
		return;
	}
	struct name_coverage *name_coverage =
		ARRAY_ENTRY(profile->name_coverage, struct name_coverage, frame->mapping);
	*(is_named(frame) ? &name_coverage->named : &name_coverage->unnamed) += samples;
}

void name_coverage_retake(struct profile *profile)
{
	memset(profile->truncated_samples, 0, sizeof(profile->truncated_samples));
	g_array_set_size(profile->name_coverage, 0);
	g_autofree uint64_t *samples = g_new0(uint64_t, profile->stacks.count + 1);
	for (uint32_t id = 1; id <= profile->rows.count; id++) {
		struct profile_row row = profile_row(profile, id);
		samples[row.stack] += row.amount.samples;
	}
	for (uint32_t id = profile->stacks.count; id > 0; id--) {
		uint32_t parent = profile_stack_parent(profile, id);
		samples[parent] += samples[id];
		name_coverage_add(profile, profile_frame(profile, profile_stack_frame(profile, id)),
				  !parent, samples[id]);
	}
}

struct name_coverage name_coverage_of_self(const struct profile *profile,
					   double *unnamed_by_mapping)
{
	struct name_coverage sum = { 0 };
	for (uint32_t id = 1; id <= profile->rows.count; id++) {
		struct profile_row row = profile_row(profile, id);
		const struct profile_frame *frame =
			profile_frame(profile, profile_stack_frame(profile, row.stack));
		if (frame->kind == PROFD__V1__FRAME_KIND__FRAME_KIND_TRUNCATED)
			continue;
		*(is_named(frame) ? &sum.named : &sum.unnamed) += row.amount.weight;
		if (unnamed_by_mapping && !is_named(frame))
			unnamed_by_mapping[frame->mapping] += row.amount.weight;
	}
	return sum;
}

static int compare_by_share(const void *first, const void *second)
{
	const struct unnamed_code *a = first, *b = second;
	return COMPARE(MAX(b->share, b->self_share), MAX(a->share, a->self_share));
}

GArray *rank_unnamed_code(const struct profile *profile)
{
	g_autofree double *self = g_new0(double, blob_table_count(&profile->mappings) + 1);
	struct name_coverage frames = profile_name_coverage(profile),
			     weights = name_coverage_of_self(profile, self);
	GArray *ranking = g_array_new(FALSE, FALSE, sizeof(struct unnamed_code));
	for (guint id = 0; id < profile->name_coverage->len; id++) {
		double unnamed =
			g_array_index(profile->name_coverage, struct name_coverage, id).unnamed;
		if (unnamed == 0)
			continue;
		struct unnamed_code code = { id, unnamed / (frames.named + frames.unnamed),
					     self[id] / MAX(weights.named + weights.unnamed, 1) };
		g_array_append_val(ranking, code);
	}
	g_array_sort(ranking, compare_by_share);
	return ranking;
}
