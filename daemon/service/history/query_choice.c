/* Goes by the labels that say whose a thread was at each moment. */
#include "daemon/service/history/query_choice.h"

#include <fnmatch.h>

#include "daemon/recording/cgroup_names.h"
#include "daemon/recording/origins.h"

void query_choice_init(struct query_choice *choice, const Profd__V1__Query *query, uint32_t owner)
{
	*choice = (struct query_choice){ .query = query,
					 .units = g_ptr_array_new_with_free_func(g_free) };
	if (owner != NO_OWNER)
		g_snprintf(choice->owner, sizeof(choice->owner), "%u", owner);
	for (size_t i = 0; i < query->n_units; i++)
		g_ptr_array_add(choice->units, unit_name_complete(query->units[i]));
}

void query_choice_clear(struct query_choice *choice)
{
	g_ptr_array_unref(choice->units);
}

static const char *label_value(const struct segment *segment, uint32_t label_set, const char *key)
{
	const struct segment_label_set *set = SEGMENT_ENTRY(segment, label_set, label_set);
	for (uint32_t i = 0; i < set->label_count; i++) {
		const struct segment_label *label =
			SEGMENT_ENTRY(segment, label, set->first_label + i);
		if (g_str_equal(segment_string(segment, label->key), key))
			return segment_string(segment, label->value);
	}
	return "";
}

static bool may_see(const struct query_choice *choice, const struct segment *segment,
		    uint32_t label_set)
{
	return !*choice->owner ||
	       g_str_equal(label_value(segment, label_set, OWNER_LABEL), choice->owner);
}

static bool admits_labels(const struct query_choice *choice, const struct segment *segment,
			  uint32_t label_set)
{
	if (!may_see(choice, segment, label_set))
		return false;
	const char *unit = label_value(segment, label_set, UNIT_LABEL);
	for (guint i = 0; i < choice->units->len; i++)
		if (fnmatch(choice->units->pdata[i], unit, FNM_NOESCAPE) == 0)
			return true;
	return !choice->units->len;
}

bool query_choice_admits(const struct query_choice *choice, struct segment *segment,
			 uint32_t thread, uint32_t label_set)
{
	struct segment_label_set *set = SEGMENT_ENTRY(segment, label_set, label_set);
	if (set->verdict == VERDICT_UNKNOWN)
		set->verdict = admits_labels(choice, segment, label_set) ? VERDICT_ADMITTED
									 : VERDICT_REJECTED;
	const Profd__V1__Query *query = choice->query;
	uint32_t pid = segment_process_of(segment, SEGMENT_ENTRY(segment, thread, thread))->pid;
	bool has_pid = !query->n_pids;
	for (size_t i = 0; i < query->n_pids; i++)
		has_pid |= query->pids[i] == pid;
	return has_pid && set->verdict == VERDICT_ADMITTED;
}

void query_choice_limit_waker(const struct query_choice *choice, struct segment *segment,
			      struct stream_waker *waker)
{
	bool is_process =
		waker->thread || waker->kind == PROFD__V1__WAKER_KIND__WAKER_KIND_OUTSIDER;
	/* An outsider has no labels, so it is nobody's. */
	if (is_process && !may_see(choice, segment, waker->label_set))
		*waker = (struct stream_waker){ 0 };
	else if (waker->thread &&
		 !query_choice_admits(choice, segment, waker->thread, waker->label_set))
		*waker = (struct stream_waker){ .kind = PROFD__V1__WAKER_KIND__WAKER_KIND_OUTSIDER,
						.thread = waker->thread };
}
