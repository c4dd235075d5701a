/* Takes each row's stack apart at its markers. A lock's holder calls many functions, so its
 * innermost ones would scatter the answer; the one that they share is it. */
#include "analysis/profile/blame/blame_ranking.h"

#include "analysis/profile/order.h"
#include "analysis/profile/ranking.h"

#define NEARLY_ALL 0.9
#define LEAST_CALLEE_SHARE 0.25
#define MOST_WAIT_HELPERS 3
#define SEVERAL_CALLERS UINT32_MAX

/* How one function stands in the stacks of one rank's link. Function 0 stands for all of them. */
struct presence {
	double weight, weighted_depth;
	uint32_t last_row;
};

struct ranker {
	const struct profile *profile;
	/* By stack: the stack that ends in its innermost marker, or 0; and find_own_functions(). */
	uint32_t *markers, *functions;
	/* By function, for the innermost ones of waits: its only caller, or SEVERAL_CALLERS. */
	GArray *callers;
	struct blob_table subjects;
	GArray *ranks;
	/* A key is a link's number, as link_number() gives it, and a function. */
	struct key_table keys;
	GArray *presences, *path;
};

static const struct profile_frame *top_frame(const struct profile *profile, uint32_t stack)
{
	return profile_frame(profile, profile_stack_frame(profile, stack));
}

static uint32_t *find_last_markers(const struct profile *profile)
{
	uint32_t *markers = g_new0(uint32_t, profile->stacks.count + 1);
	for (uint32_t id = 1; id <= profile->stacks.count; id++)
		markers[id] = is_blame_marker(profile, top_frame(profile, id))
				      ? id
				      : markers[profile_stack_parent(profile, id)];
	return markers;
}

static uint64_t link_number(guint rank, uint32_t position)
{
	return (uint64_t)rank * LONGEST_CHAIN + position;
}

static struct blame_link *link_of(const struct ranker *ranker, uint64_t number)
{
	return &g_array_index(ranker->ranks, struct blame_rank, number / LONGEST_CHAIN)
			.chain[number % LONGEST_CHAIN];
}

static struct presence *presence_of(struct ranker *ranker, uint64_t link, uint32_t function)
{
	uint32_t id = key_table_intern(&ranker->keys, (struct key){ link, function }, NULL);
	return ARRAY_ENTRY(ranker->presences, struct presence, id);
}

/* The user's functions from @stack out to its marker, innermost first. */
static void gather_path(struct ranker *ranker, uint32_t stack)
{
	g_array_set_size(ranker->path, 0);
	for (; ranker->functions[stack]; stack = profile_stack_parent(ranker->profile, stack)) {
		const struct profile_frame *frame = top_frame(ranker->profile, stack);
		bool is_own = false;
		for (uint32_t i = 0; i < frame->line_count; i++) {
			is_own |= frame->lines[i].function == ranker->functions[stack];
			if (is_own)
				g_array_append_val(ranker->path, frame->lines[i].function);
		}
	}
}

static void find_callers(struct ranker *ranker)
{
	for (uint32_t id = 1; id <= ranker->profile->stacks.count; id++) {
		if (ranker->markers[id] != id)
			continue;
		gather_path(ranker, profile_stack_parent(ranker->profile, id));
		const uint32_t *path = (const void *)ranker->path->data;
		for (guint i = 0; i < MOST_WAIT_HELPERS && i + 1 < ranker->path->len; i++) {
			uint32_t *caller = ARRAY_ENTRY(ranker->callers, uint32_t, path[i]);
			*caller =
				!*caller || *caller == path[i + 1] ? path[i + 1] : SEVERAL_CALLERS;
		}
	}
}

/* A server may wait for everything in one function of its own. Such helpers, which waits reach from
 * several callers, say nothing. */
static void gather_path_of_wait(struct ranker *ranker, uint32_t stack)
{
	gather_path(ranker, stack);
	guint count = 0;
	while (count < MOST_WAIT_HELPERS && count + 1 < ranker->path->len &&
	       *ARRAY_ENTRY(ranker->callers, uint32_t,
			    g_array_index(ranker->path, uint32_t, count)) == SEVERAL_CALLERS)
		count++;
	g_array_remove_range(ranker->path, 0, count);
}

/* Of the functions in the path. */
static void add_presences(struct ranker *ranker, uint64_t link, uint32_t row)
{
	double weight = (double)profile_row(ranker->profile, row).amount.weight;
	guint count = ranker->path->len;
	if (count)
		presence_of(ranker, link, 0)->weight += weight;
	for (guint i = 0; i < count; i++) {
		struct presence *presence =
			presence_of(ranker, link, g_array_index(ranker->path, uint32_t, i));
		if (presence->last_row != row)
			*presence =
				(struct presence){ presence->weight + weight,
						   presence->weighted_depth + weight * (count - i),
						   row };
	}
}

static uint32_t marker_of(const struct ranker *ranker, uint32_t stack)
{
	return top_frame(ranker->profile, ranker->markers[stack])->lines[0].function;
}

static void add_row(struct ranker *ranker, uint32_t id)
{
	const struct profile *profile = ranker->profile;
	struct profile_row row = profile_row(profile, id);
	/* The last stack behind each marker, from the chain's end. A queue of like threads counts
	 * as the one at its head. */
	uint32_t ends[LONGEST_CHAIN], length = 0, stack = row.stack;
	for (; ranker->markers[stack] && length < LONGEST_CHAIN;
	     stack = profile_stack_parent(profile, ranker->markers[stack]))
		if (!length || marker_of(ranker, stack) != marker_of(ranker, ends[length - 1]))
			ends[length++] = stack;
	const struct profile_thread *thread = profile_thread(profile, row.context->thread);
	gather_path_of_wait(ranker, stack);
	struct blame_rank subject = { .process_name = thread->process_name,
				      .thread_name = thread->name,
				      .function = ranker->path->len
							  ? g_array_index(ranker->path, uint32_t, 0)
							  : 0,
				      .length = length };
	uint32_t tids[LONGEST_CHAIN];
	for (uint32_t i = 0; i < length; i++) {
		const struct profile_frame *marker =
			top_frame(profile, ranker->markers[ends[length - 1 - i]]);
		subject.chain[i].kind = marker->offset % WAKER_KIND_LIMIT;
		subject.chain[i].marker = marker_of(ranker, ends[length - 1 - i]);
		tids[i] = marker->offset >> WAKER_TID_SHIFT;
	}
	bool is_new;
	guint index = blob_table_intern(&ranker->subjects, &subject, sizeof(subject), &is_new) - 1;
	if (is_new)
		g_array_append_val(ranker->ranks, subject);
	struct blame_rank *rank = &g_array_index(ranker->ranks, struct blame_rank, index);
	amount_add(&rank->amount, row.amount);
	for (uint32_t i = 0; i < length; i++) {
		rank->chain[i].tid = is_new || rank->chain[i].tid == tids[i] ? tids[i] : 0;
		(i + 1 < length ? gather_path_of_wait : gather_path)(ranker, ends[length - 1 - i]);
		add_presences(ranker, link_number(index, i), id);
	}
}

static double depth_of(const struct presence *presence)
{
	return presence->weighted_depth / presence->weight;
}

static void offer_function(struct ranker *ranker, struct key key, struct presence own)
{
	struct blame_link *link = link_of(ranker, key.wide);
	if (own.weight >= NEARLY_ALL * presence_of(ranker, key.wide, 0)->weight &&
	    (!link->function ||
	     depth_of(&own) > depth_of(presence_of(ranker, key.wide, link->function))))
		link->function = key.narrow;
}

static void offer_callee(struct ranker *ranker, struct key key, struct presence own)
{
	struct blame_link *link = link_of(ranker, key.wide);
	double all = presence_of(ranker, key.wide, 0)->weight;
	if (own.weight >= NEARLY_ALL * all || own.weight < LEAST_CALLEE_SHARE * all ||
	    depth_of(&own) <= depth_of(presence_of(ranker, key.wide, link->function)))
		return;
	if (!link->callee || own.weight > presence_of(ranker, key.wide, link->callee)->weight)
		link->callee = key.narrow;
}

static void offer_each(struct ranker *ranker,
		       void (*offer)(struct ranker *, struct key, struct presence))
{
	for (uint32_t id = 1; id <= ranker->keys.count; id++) {
		struct presence presence = g_array_index(ranker->presences, struct presence, id);
		if (ranker->keys.keys[id].narrow && presence.weight > 0)
			offer(ranker, ranker->keys.keys[id], presence);
	}
}

static int compare_by_time(const void *first, const void *second)
{
	const struct blame_rank *a = first, *b = second;
	return COMPARE(b->amount.weight, a->amount.weight);
}

GArray *rank_blame(const struct profile *blame)
{
	struct ranker ranker = {
		.profile = blame,
		.markers = find_last_markers(blame),
		.functions = find_own_functions(blame),
		.ranks = g_array_new(FALSE, FALSE, sizeof(struct blame_rank)),
		.callers = g_array_new(FALSE, TRUE, sizeof(uint32_t)),
		.presences = g_array_new(FALSE, TRUE, sizeof(struct presence)),
		.path = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
	};
	blob_table_init(&ranker.subjects);
	key_table_init(&ranker.keys);
	find_callers(&ranker);
	for (uint32_t id = 1; id <= blame->rows.count; id++)
		add_row(&ranker, id);
	offer_each(&ranker, offer_function);
	offer_each(&ranker, offer_callee);
	g_free(ranker.markers);
	g_free(ranker.functions);
	blob_table_clear(&ranker.subjects);
	key_table_clear(&ranker.keys);
	g_array_unref(ranker.callers);
	g_array_unref(ranker.presences);
	g_array_unref(ranker.path);
	g_array_sort(ranker.ranks, compare_by_time);
	return ranker.ranks;
}
