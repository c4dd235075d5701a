/* Every ranking takes time in proportion to the tree of stacks, not to the samples' depth. */
#include "analysis/profile/ranking.h"

#include <string.h>

#include "analysis/profile/blame_markers.h"
#include "analysis/profile/libraries.h"
#include "analysis/profile/order.h"

/* Ranks being gathered: the rank with key number N is at index N - 1. */
struct tally {
	struct key_table keys;
	GArray *ranks;
};

static struct tally tally_new(void)
{
	struct tally tally = { .ranks = g_array_new(FALSE, TRUE, sizeof(struct rank)) };
	key_table_init(&tally.keys);
	return tally;
}

static struct rank *tally_rank(const struct tally *tally, uint32_t index)
{
	return &g_array_index(tally->ranks, struct rank, index);
}

/* The index of the rank for the subject of @rank, which is added if it is new. */
static uint32_t tally_find(struct tally *tally, struct rank rank)
{
	struct key key;
	G_STATIC_ASSERT(sizeof(key) == sizeof(rank.place) && sizeof(key) == sizeof(rank.wait));
	memcpy(&key, &rank.place, sizeof(key));
	bool is_new;
	uint32_t id = key_table_intern(&tally->keys, key, &is_new);
	if (is_new)
		g_array_append_val(tally->ranks, rank);
	return id - 1;
}

static void tally_add(struct tally *tally, struct rank subject, struct amount amount)
{
	struct rank *rank = tally_rank(tally, tally_find(tally, subject));
	amount_add(&rank->self, amount);
	amount_add(&rank->total, amount);
}

static int compare_by_self(const void *first, const void *second)
{
	const struct rank *a = first, *b = second;
	return COMPARE(b->self.weight, a->self.weight) ?: COMPARE(b->total.weight, a->total.weight);
}

static int compare_by_total(const void *first, const void *second)
{
	const struct rank *a = first, *b = second;
	return COMPARE(b->total.weight, a->total.weight) ?: COMPARE(a->self.weight, b->self.weight);
}

static GArray *tally_finish(struct tally *tally)
{
	key_table_clear(&tally->keys);
	g_array_sort(tally->ranks, compare_by_self);
	return tally->ranks;
}

void ranking_sort_by_total(GArray *ranking)
{
	g_array_sort(ranking, compare_by_total);
}

/* For each frame, the ranks of its lines: indexes[starts[frame]] up to that of the next frame. */
struct frame_ranks {
	size_t *starts;
	GArray *indexes;
};

static struct frame_ranks find_frame_ranks(const struct profile *profile, struct tally *tally,
					   bool by_line)
{
	uint32_t count = blob_table_count(&profile->frames);
	struct frame_ranks ranks = { g_new0(size_t, count + 2),
				     g_array_new(FALSE, FALSE, sizeof(uint32_t)) };
	for (uint32_t id = 1; id <= count; id++) {
		const struct profile_frame *frame = profile_frame(profile, id);
		for (uint32_t i = 0; i < frame->line_count; i++) {
			struct rank subject = { .place = frame->lines[i], .is_inlined = true };
			if (!by_line)
				subject.place.file = subject.place.line = 0;
			uint32_t index = tally_find(tally, subject);
			if (i + 1 == frame->line_count)
				tally_rank(tally, index)->is_inlined = false;
			if (frame->traits & TRAIT_COMPILED)
				tally_rank(tally, index)->is_compiled = true;
			g_array_append_val(ranks.indexes, index);
		}
		ranks.starts[id + 1] = ranks.indexes->len;
	}
	return ranks;
}

struct node {
	struct amount total;
	uint32_t first_child, next_sibling;
};

static struct node *build_tree(const struct profile *profile)
{
	struct node *nodes = g_new0(struct node, profile->stacks.count + 1);
	for (uint32_t id = 1; id <= profile->rows.count; id++) {
		struct profile_row row = profile_row(profile, id);
		amount_add(&nodes[row.stack].total, row.amount);
	}
	for (uint32_t id = profile->stacks.count; id > 0; id--) {
		struct node *parent = &nodes[profile_stack_parent(profile, id)];
		amount_add(&parent->total, nodes[id].total);
		nodes[id].next_sibling = parent->first_child;
		parent->first_child = id;
	}
	return nodes;
}

/* Walks the tree, giving a subtree's sum to each place that is not on the path already. */
static void add_totals(const struct profile *profile, struct tally *tally, struct frame_ranks ranks)
{
	g_autofree struct node *nodes = build_tree(profile);
	g_autofree uint32_t *on_path = g_new0(uint32_t, tally->ranks->len + 1);
	const uint32_t *indexes = (uint32_t *)ranks.indexes->data;
	bool is_entering = true;
	for (uint32_t id = nodes[0].first_child; id;) {
		uint32_t frame = profile_stack_frame(profile, id);
		for (size_t i = ranks.starts[frame]; i < ranks.starts[frame + 1]; i++) {
			if (!is_entering)
				on_path[indexes[i]]--;
			else if (on_path[indexes[i]]++ == 0)
				amount_add(&tally_rank(tally, indexes[i])->total, nodes[id].total);
		}
		if (is_entering) {
			is_entering = nodes[id].first_child;
			id = nodes[id].first_child ?: id;
		} else {
			is_entering = nodes[id].next_sibling;
			id = nodes[id].next_sibling ?: profile_stack_parent(profile, id);
		}
	}
}

static GArray *rank_places(const struct profile *profile, bool by_line)
{
	struct tally tally = tally_new();
	struct frame_ranks ranks = find_frame_ranks(profile, &tally, by_line);
	for (uint32_t id = 1; id <= profile->rows.count; id++) {
		struct profile_row row = profile_row(profile, id);
		uint32_t frame = profile_stack_frame(profile, row.stack);
		uint32_t index = g_array_index(ranks.indexes, uint32_t, ranks.starts[frame]);
		amount_add(&tally_rank(&tally, index)->self, row.amount);
		if (profile_frame(profile, frame)->traits & TRAIT_GUESS)
			tally_rank(&tally, index)->guessed_weight += row.amount.weight;
	}
	add_totals(profile, &tally, ranks);
	g_free(ranks.starts);
	g_array_unref(ranks.indexes);
	return tally_finish(&tally);
}

static uint32_t number_of(const struct profile *profile, struct profile_row row,
			  enum rank_subject by)
{
	if (by == BY_MODULE) {
		uint32_t frame = profile_stack_frame(profile, row.stack);
		return profile_function(profile, profile_frame(profile, frame)->lines[0].function)
			->module;
	}
	if (by == BY_PROGRAM)
		return profile_thread(profile, row.context->thread)->process_name;
	return by == BY_THREAD ? row.context->thread : row.context->state;
}

static GArray *rank_numbers(const struct profile *profile, enum rank_subject by)
{
	struct tally tally = tally_new();
	for (uint32_t id = 1; id <= profile->rows.count; id++) {
		struct profile_row row = profile_row(profile, id);
		/* A place fills the whole union, so this leaves none of the key unset. */
		struct rank subject = { .place = { 0 } };
		subject.number = number_of(profile, row, by);
		tally_add(&tally, subject, row.amount);
	}
	return tally_finish(&tally);
}

/* What a stack says about a wait. */
struct waiter {
	/* The innermost function of the highest layer, and the one that sleeps in the kernel. */
	uint32_t function, kernel_function;
	struct blame blame;
	/* Only of a frame: it is a marker of blame, so another thread's stack begins. */
	bool is_marker;
};

static struct waiter find_frame_waiter(const struct profile *profile,
				       const struct profile_frame *frame)
{
	struct waiter waiter = { .is_marker = is_blame_marker(profile, frame) };
	if (waiter.is_marker || frame->kind == PROFD__V1__FRAME_KIND__FRAME_KIND_TRUNCATED)
		return waiter;
	if (frame->kind == PROFD__V1__FRAME_KIND__FRAME_KIND_KERNEL) {
		/* Every sleep ends in the scheduler, as in schedule_timeout() or io_schedule(). */
		uint32_t id = frame->lines[frame->line_count - 1].function;
		const char *name =
			profile_string(profile, profile_function(profile, id)->bare_name);
		waiter.kernel_function = g_strstr_len(name, 64, "schedule") ? 0 : id;
		return waiter;
	}
	bool is_interpreted = frame->kind == PROFD__V1__FRAME_KIND__FRAME_KIND_INTERPRETED;
	enum code_layer highest = LAYER_START;
	for (uint32_t i = 0; i < frame->line_count && highest != LAYER_USER; i++) {
		const struct profile_line *line = &frame->lines[i];
		const struct profile_function *function = profile_function(profile, line->function);
		bool is_inlined = i + 1 < frame->line_count;
		enum code_layer layer = code_layer_of(
			(struct code_names){ profile_string(profile, function->bare_name),
					     profile_string(profile, function->signature),
					     profile_string(profile, function->module),
					     profile_string(profile, line->file), is_inlined,
					     is_interpreted, frame->traits & TRAIT_STUB });
		/* Within a library, the function that holds the code says more than its helpers. */
		if (layer > highest || (layer == highest && !is_inlined)) {
			waiter.function = line->function;
			highest = layer;
		}
	}
	const struct profile_mapping *mapping = profile_mapping(profile, frame->mapping);
	waiter.blame =
		blame_of_frame(highest, is_interpreted, profile_string(profile, mapping->path),
			       mapping->holds_runtime);
	return waiter;
}

/* By stack. */
static struct waiter *find_waiters(const struct profile *profile)
{
	uint32_t frame_count = blob_table_count(&profile->frames);
	g_autofree struct waiter *by_frame = g_new(struct waiter, frame_count + 1);
	for (uint32_t id = 1; id <= frame_count; id++)
		by_frame[id] = find_frame_waiter(profile, profile_frame(profile, id));

	struct waiter *waiters = g_new0(struct waiter, profile->stacks.count + 1);
	for (uint32_t id = 1; id <= profile->stacks.count; id++) {
		struct waiter own = by_frame[profile_stack_frame(profile, id)];
		if (own.is_marker)
			continue;
		struct waiter callers = waiters[profile_stack_parent(profile, id)];
		waiters[id] = callers;
		if (own.function && blame_follow(&waiters[id].blame, own.blame))
			waiters[id].function = own.function;
		waiters[id].kernel_function = own.kernel_function ?: callers.kernel_function;
	}
	return waiters;
}

uint32_t *find_own_functions(const struct profile *profile)
{
	g_autofree struct waiter *waiters = find_waiters(profile);
	uint32_t *functions = g_new(uint32_t, profile->stacks.count + 1);
	for (uint32_t id = 0; id <= profile->stacks.count; id++)
		functions[id] = waiters[id].function;
	return functions;
}

static struct wait wait_of(const struct profile *profile, struct profile_row row,
			   struct waiter waiter)
{
	struct wait wait = {
		.state = row.context->state,
		.call = row.context->system_call,
		.function = waiter.function,
	};
	if (wait.state == STATE_GIL || wait.state < PROFD__V1__THREAD_STATE__THREAD_STATE_SLEEPING)
		wait.call = 0;
	else if (!wait.call && waiter.kernel_function)
		wait.call = profile_function(profile, waiter.kernel_function)->name;
	return wait;
}

struct wait *find_row_waits(const struct profile *profile)
{
	g_autofree struct waiter *waiters = find_waiters(profile);
	struct wait *waits = g_new0(struct wait, profile->rows.count + 1);
	for (uint32_t id = 1; id <= profile->rows.count; id++) {
		struct profile_row row = profile_row(profile, id);
		waits[id] = wait_of(profile, row, waiters[row.stack]);
	}
	return waits;
}

static GArray *rank_waits(const struct profile *profile)
{
	struct tally tally = tally_new();
	g_autofree struct waiter *waiters = NULL;
	for (uint32_t id = 1; id <= profile->rows.count; id++) {
		struct profile_row row = profile_row(profile, id);
		if (row.context->state < PROFD__V1__THREAD_STATE__THREAD_STATE_SLEEPING ||
		    profile_row_is_of_tasks(profile, row))
			continue;
		waiters = waiters ?: find_waiters(profile);
		struct wait wait = wait_of(profile, row, waiters[row.stack]);
		tally_add(&tally, (struct rank){ .wait = wait }, row.amount);
	}
	return tally_finish(&tally);
}

GArray *rank_profile(const struct profile *profile, enum rank_subject by)
{
	if (by == BY_FUNCTION || by == BY_LINE)
		return rank_places(profile, by == BY_LINE);
	return by == BY_WAIT ? rank_waits(profile) : rank_numbers(profile, by);
}
