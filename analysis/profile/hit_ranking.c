/* Each part has numbers of its own, so the measures are joined by their texts. */
#include "analysis/profile/hit_ranking.h"

#include "analysis/profile/order.h"
#include "analysis/profile/ranking.h"
#include "analysis/profile/wait_objects.h"

GArray *profile_kernel_events(const struct profile *profile)
{
	GArray *events = g_array_new(FALSE, TRUE, sizeof(struct hit_parts));
	for (size_t i = METRIC_COUNT; i < profile->part_count; i++) {
		const struct profile *part = profile_part(profile, i);
		guint index = events->len - (part->hits->measure != HIT_COUNT);
		ARRAY_ENTRY(events, struct hit_parts, index)->each[part->hits->measure] = part;
	}
	return events;
}

struct site_line {
	struct profile_line line;
	bool is_named;
};

static uint32_t module_of(const struct profile *part, struct profile_line line)
{
	return profile_function(part, line.function)->module;
}

/* By stack, to be freed. A stack that has no site stands for itself. In a stripped file, a named
 * caller says more than an address. */
static struct site_line *find_sites(const struct profile *part)
{
	g_autofree uint32_t *functions = find_own_functions(part);
	struct site_line *sites = g_new0(struct site_line, part->stacks.count + 1);
	for (uint32_t id = 1; id <= part->stacks.count; id++) {
		const struct profile_frame *frame =
			profile_frame(part, profile_stack_frame(part, id));
		struct site_line caller = sites[profile_stack_parent(part, id)];
		bool is_named = frame->source >= NAME_FROM_SYMBOL_TABLE;
		sites[id] = functions[id] ? caller : (struct site_line){ .line = frame->lines[0] };
		if (!is_named && caller.is_named &&
		    module_of(part, caller.line) == module_of(part, frame->lines[0]))
			continue;
		for (uint32_t i = frame->line_count; i-- > 0;)
			if (frame->lines[i].function == functions[id])
				sites[id] = (struct site_line){ frame->lines[i], is_named };
	}
	return sites;
}

/* One part's sum for a line, a call or a wait object. The last two stand in the function's place.
 */
struct line_sum {
	struct profile_line line;
	struct amount amount;
};

static int compare_line_sums(const void *left, const void *right)
{
	const struct line_sum *a = left, *b = right;
	return COMPARE(b->amount.weight, a->amount.weight);
}

/* Of struct line_sum, the greatest first. */
static GArray *sum_part(const struct profile *part, enum hit_subject by)
{
	g_autofree struct site_line *sites = by == HITS_BY_SITE ? find_sites(part) : NULL;
	GArray *sums = g_array_new(FALSE, TRUE, sizeof(struct line_sum));
	g_auto(key_table) keys;
	key_table_init(&keys);
	for (uint32_t id = 1; id <= part->rows.count; id++) {
		struct profile_row row = profile_row(part, id);
		struct profile_line line = { .function = by == HITS_BY_CALL
								 ? row.context->system_call
								 : row.context->wait_object };
		if (sites)
			line = sites[row.stack].line;
		if (!line.function)
			continue;
		struct key key = { (uint64_t)line.function << 32 | line.file, line.line };
		struct line_sum *sum =
			ARRAY_ENTRY(sums, struct line_sum, key_table_intern(&keys, key, NULL) - 1);
		sum->line = line;
		amount_add(&sum->amount, row.amount);
	}
	g_array_sort(sums, compare_line_sums);
	return sums;
}

static struct hit_rank describe(const struct profile *part, enum hit_subject by,
				struct profile_line line)
{
	if (by != HITS_BY_SITE)
		return (struct hit_rank){
			.name = by == HITS_BY_CALL ? profile_string(part, line.function)
						   : profile_wait_object_name(part, line.function),
			.module = "",
			.file = ""
		};
	const struct profile_function *function = profile_function(part, line.function);
	return (struct hit_rank){ .name = profile_string(part, function->name),
				  .module = profile_string(part, function->module),
				  .file = profile_string(part, line.file),
				  .line = line.line };
}

static int compare_ranks(const void *left, const void *right, void *order)
{
	const struct hit_rank *a = left, *b = right;
	enum hit_measure measure = GPOINTER_TO_UINT(order);
	return COMPARE(b->sums[measure], a->sums[measure])
		       ?: COMPARE(b->sums[HIT_COUNT], a->sums[HIT_COUNT]);
}

GArray *rank_hits(struct hit_parts parts, enum hit_subject by, enum hit_measure order)
{
	GArray *ranking = g_array_new(FALSE, FALSE, sizeof(struct hit_rank));
	struct blob_table names;
	blob_table_init(&names);
	/* The part that gives the order comes first, and so gives each site its line. */
	for (size_t i = 0; i < HIT_MEASURES; i++) {
		enum hit_measure measure = (order + i) % HIT_MEASURES;
		const struct profile *part = parts.each[measure];
		g_autoptr(GArray) sums = part ? sum_part(part, by) : NULL;
		for (guint at = 0; sums && at < sums->len; at++) {
			const struct line_sum *sum = &g_array_index(sums, struct line_sum, at);
			struct hit_rank new = describe(part, by, sum->line);
			g_autofree char *key =
				g_strdup_printf("%.1024s\n%.256s", new.name, new.module);
			bool is_new;
			uint32_t id = blob_table_intern(&names, key, strlen(key), &is_new);
			if (is_new)
				g_array_append_val(ranking, new);
			struct hit_rank *rank = &g_array_index(ranking, struct hit_rank, id - 1);
			rank->sums[measure] += sum->amount.weight;
			rank->hits += measure == HIT_COUNT ? sum->amount.samples : 0;
		}
	}
	blob_table_clear(&names);
	g_array_sort_with_data(ranking, compare_ranks, GUINT_TO_POINTER(order));
	return ranking;
}

struct greatest_share {
	double share;
	guint index;
};

static int compare_shares(const void *left, const void *right)
{
	const struct greatest_share *a = left, *b = right;
	return COMPARE(b->share, a->share) ?: COMPARE(a->index, b->index);
}

static int compare_indexes(const void *left, const void *right)
{
	const struct greatest_share *a = left, *b = right;
	return COMPARE(a->index, b->index);
}

void hit_ranking_cut(GArray *ranking, struct hit_parts parts, guint limit)
{
	if (ranking->len <= limit)
		return;
	struct hit_rank *ranks = (struct hit_rank *)ranking->data;
	g_autofree struct greatest_share *shares = g_new0(struct greatest_share, ranking->len);
	for (guint i = 0; i < ranking->len; i++) {
		shares[i].index = i;
		for (enum hit_measure measure = 0; measure < HIT_MEASURES; measure++)
			if (ranks[i].sums[measure])
				shares[i].share =
					MAX(shares[i].share,
					    (double)ranks[i].sums[measure] /
						    (double)parts.each[measure]->total.weight);
	}
	qsort(shares, ranking->len, sizeof(*shares), compare_shares);
	qsort(shares, limit, sizeof(*shares), compare_indexes);
	for (guint i = 0; i < limit; i++)
		ranks[i] = ranks[shares[i].index];
	g_array_set_size(ranking, limit);
}
