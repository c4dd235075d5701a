/* Goes through the rows of the threads that hold tasks. */
#include "analysis/profile/task_waits.h"

#include <string.h>

#include "analysis/profile/order.h"

static const char *bare_name(const struct profile *profile, uint32_t function)
{
	return function ? profile_string(profile, profile_function(profile, function)->bare_name)
			: "";
}

/* Of "net/http.(*conn).serve", with the dot. */
static size_t package_length(const char *function)
{
	const char *slash = memrchr(function, '/', strcspn(function, "[("));
	const char *dot = strchr(slash ?: function, '.');
	return dot ? dot + 1 - function : 0;
}

/* A goroutine with none of the user's code is known by the package that it started in. */
static uint32_t find_library_function(const struct profile *profile, uint32_t stack)
{
	g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	const char *start = "";
	for (; stack; stack = profile_stack_parent(profile, stack)) {
		const struct profile_frame *frame =
			profile_frame(profile, profile_stack_frame(profile, stack));
		for (uint32_t i = 0; i < frame->line_count; i++) {
			const char *name = bare_name(profile, frame->lines[i].function);
			start = package_length(name) && !g_str_has_prefix(name, "runtime.") ? name
											    : start;
			g_array_append_val(functions, frame->lines[i].function);
		}
	}
	for (guint i = 0; *start && i < functions->len; i++) {
		uint32_t function = g_array_index(functions, uint32_t, i);
		if (strncmp(bare_name(profile, function), start, package_length(start)) == 0)
			return function;
	}
	return 0;
}

static int compare_waits(const void *first, const void *second)
{
	const struct task_wait *a = first, *b = second;
	return COMPARE(b->amount.weight, a->amount.weight);
}

GArray *rank_task_waits(const struct profile *profile)
{
	GArray *ranking = g_array_new(FALSE, FALSE, sizeof(struct task_wait));
	g_autofree struct wait *waits = NULL;
	struct blob_table known;
	blob_table_init(&known);
	for (uint32_t id = 1; id <= profile->rows.count; id++) {
		struct profile_row row = profile_row(profile, id);
		if (!profile_row_is_of_tasks(profile, row))
			continue;
		waits = waits ?: find_row_waits(profile);
		struct task_wait rank = { profile_thread(profile, row.context->thread)->name,
					  .wait = waits[id] };
		if (g_str_has_prefix(bare_name(profile, rank.wait.function), "runtime."))
			rank.wait.function =
				find_library_function(profile, row.stack) ?: rank.wait.function;
		uint32_t key[] = { rank.kind, rank.wait.state, rank.wait.call, rank.wait.function };
		bool is_new;
		uint32_t number = blob_table_intern(&known, key, sizeof(key), &is_new);
		if (is_new)
			g_array_append_val(ranking, rank);
		amount_add(&g_array_index(ranking, struct task_wait, number - 1).amount,
			   row.amount);
	}
	blob_table_clear(&known);
	g_array_sort(ranking, compare_waits);
	return ranking;
}

uint64_t profile_task_weight(const struct profile *profile)
{
	uint64_t weight = 0;
	for (uint32_t id = 1; id <= profile->rows.count; id++) {
		struct profile_row row = profile_row(profile, id);
		weight += profile_row_is_of_tasks(profile, row) ? row.amount.weight : 0;
	}
	return weight;
}

const char *profile_missing_tasks(const struct profile *profile)
{
	if (profile->settings.mode != PROFD__V1__MODE__MODE_WALL || profile->settings.has_tasks)
		return NULL;
	for (uint32_t id = 1; id <= blob_table_count(&profile->frames); id++) {
		const struct profile_frame *frame = profile_frame(profile, id);
		const struct profile_line *line = &frame->lines[frame->line_count - 1];
		const char *name = bare_name(profile, line->function);
		if (g_str_equal(name, "runtime.futex") || g_str_equal(name, "runtime.netpoll"))
			return "goroutines";
		const char *file = profile_string(profile, line->file);
		if (g_str_has_suffix(file, "/asyncio/base_events.py") ||
		    g_str_has_suffix(file, "/asyncio/runners.py"))
			return "asyncio tasks";
	}
	return NULL;
}
