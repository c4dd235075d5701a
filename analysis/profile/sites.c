/* Finds each stack's site, and sums by it. */
#include "analysis/profile/sites.h"

#include <string.h>

#include "analysis/profile/libraries.h"
#include "analysis/profile/order.h"
#include "base/mapped_label.h"

struct finding {
	struct stack_site site;
	struct blame blame;
	/* The mapping of the allocator that it has entered, or 0. What an allocator calls within
	 * its own file is part of it, even where that file is the user's program. */
	uint32_t allocator;
	bool is_known;
};

struct site_finder {
	const struct segment *segment;
	/* By the segment's frame and by its stack. A frame's has no stack. */
	struct finding *frames, *stacks;
	GArray *path;
};

struct site_finder *site_finder_new(const struct segment *segment)
{
	struct site_finder *finder = g_new(struct site_finder, 1);
	*finder = (struct site_finder){
		.segment = segment,
		.frames = g_new0(struct finding, segment->frames->len),
		.stacks = g_new0(struct finding, segment->stacks->len),
		.path = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
	};
	return finder;
}

void site_finder_free(struct site_finder *finder)
{
	g_free(finder->frames);
	g_free(finder->stacks);
	g_array_unref(finder->path);
	g_free(finder);
}

static struct finding judge_frame(const struct segment *segment, const struct segment_frame *frame)
{
	struct finding finding = { .is_known = true };
	if (frame->kind == PROFD__V1__FRAME_KIND__FRAME_KIND_TRUNCATED)
		return finding;
	const struct stream_mapping *mapping =
		&g_array_index(segment->mappings, struct stream_mapping, frame->mapping);
	const char *slash = strrchr(mapping->path, '/');
	bool is_interpreted = frame->kind == PROFD__V1__FRAME_KIND__FRAME_KIND_INTERPRETED;
	enum code_layer highest = LAYER_START;
	/* Line 0 is empty, and stands for that of a frame without a name. */
	uint32_t first = frame->line_count ? frame->first_line : 0;
	uint32_t innermost = 0;
	for (uint32_t i = 0; i < frame->line_count && !is_interpreted; i++) {
		const struct segment_line *line = SEGMENT_ENTRY(segment, line, first + i);
		if (code_enters_allocator(segment_string(segment, line->function))) {
			finding.allocator = frame->mapping;
			innermost = i;
		}
	}
	for (uint32_t i = innermost; i < MAX(frame->line_count, 1) && highest != LAYER_USER; i++) {
		const struct segment_line *line = SEGMENT_ENTRY(segment, line, first + i);
		enum code_layer layer = code_layer_of((struct code_names){
			segment_string(segment, line->function),
			segment_string(segment, line->signature), slash ? slash + 1 : mapping->path,
			segment_string(segment, line->file), i + 1 < frame->line_count,
			is_interpreted, line->traits & TRAIT_STUB });
		if (layer > highest) {
			highest = layer;
			finding.site.inlined_below = i;
		}
	}
	finding.blame = blame_of_frame(highest, is_interpreted, mapping->path, *mapping->runtime);
	return finding;
}

/* That of the stack's callers is known. */
static struct finding judge_stack(struct site_finder *finder, uint32_t id)
{
	const struct segment_stack *stack = SEGMENT_ENTRY(finder->segment, stack, id);
	struct finding *own = &finder->frames[stack->frame],
		       callers = finder->stacks[stack->parent];
	const struct segment_frame *frame = SEGMENT_ENTRY(finder->segment, frame, stack->frame);
	if (callers.allocator && callers.allocator == frame->mapping)
		return callers;
	if (!own->is_known)
		*own = judge_frame(finder->segment, frame);
	callers.allocator = own->allocator;
	if (blame_follow(&callers.blame, own->blame))
		callers.site = (struct stack_site){ id, own->site.inlined_below };
	callers.is_known = true;
	return callers;
}

struct stack_site site_finder_find(struct site_finder *finder, uint32_t stack)
{
	g_array_set_size(finder->path, 0);
	for (uint32_t id = stack; id && !finder->stacks[id].is_known;
	     id = SEGMENT_ENTRY(finder->segment, stack, id)->parent)
		g_array_append_val(finder->path, id);
	for (guint i = finder->path->len; i-- > 0;) {
		uint32_t id = g_array_index(finder->path, uint32_t, i);
		finder->stacks[id] = judge_stack(finder, id);
	}
	return finder->stacks[stack].site;
}

static int compare_sites(const void *left, const void *right)
{
	const struct site *a = left, *b = right;
	return COMPARE(b->amount.weight, a->amount.weight);
}

static bool is_mapped(const struct profile *profile, uint32_t label_set)
{
	size_t count;
	const struct profile_label *labels = profile_labels(profile, label_set, &count);
	for (size_t i = 0; profile->metric->unit == UNIT_BYTES && i < count; i++)
		if (g_str_equal(profile_string(profile, labels[i].key), MAPPED_LABEL_KEY))
			return g_str_equal(profile_string(profile, labels[i].value),
					   MAPPED_LABEL_VALUE);
	return false;
}

uint64_t sites_sum_mapped(const GArray *ranking)
{
	uint64_t sum = 0;
	for (guint i = 0; i < ranking->len; i++)
		sum += g_array_index(ranking, struct site, i).mapped;
	return sum;
}

GArray *rank_sites(const struct profile *profile)
{
	uint32_t function_count = blob_table_count(&profile->functions);
	g_autofree struct site *sums = g_new0(struct site, function_count + 1);
	for (uint32_t id = 1; id <= profile->rows.count; id++) {
		struct profile_row row = profile_row(profile, id);
		const struct profile_frame *leaf =
			profile_frame(profile, profile_stack_frame(profile, row.stack));
		struct site *site = &sums[leaf->lines[0].function];
		site->function = leaf->lines[0].function;
		amount_add(&site->amount, row.amount);
		site->mapped += is_mapped(profile, row.context->label_set) ? row.amount.weight : 0;
	}
	GArray *ranking = g_array_new(FALSE, FALSE, sizeof(struct site));
	for (uint32_t function = 1; function <= function_count; function++)
		if (sums[function].amount.samples)
			g_array_append_val(ranking, sums[function]);
	g_array_sort(ranking, compare_sites);
	return ranking;
}
