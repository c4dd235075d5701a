/* Each round tries the threads in the order of their risk. The rounds are counted rather than
 * timed, so that a busy machine gets as many chances as an idle one. */
#include "collectors/inject/thread_search.h"

#include <poll.h>

#include "base/clock.h"
#include "base/failure.h"
#include "collectors/inject/borrow.h"

/* The pauses between them grow, and add up to 3 s. */
#define ROUNDS 300
#define PAUSE_STEP (67 * MICROSECOND)
#define LONGEST_SEARCH (20 * SECOND)
#define STOPS_IN_A_ROUND 4
/* After these, the agent's own state must tell whether the call was made. */
#define MOST_UNREPORTED 3

/* Until then, a thread with a lower risk may turn up. */
static const unsigned first_rounds[RISK_TOO_HIGH] = {
	[RISK_RUNNING] = 10, [RISK_LATE_TIMEOUT] = 100
};

static const char *const obstacle_texts[OBSTACLE_COUNT] = {
	[OBSTACLE_UNKNOWN_FRAMES] = "in code that has no unwind tables",
	[OBSTACLE_LOADER] = "in the loader",
	[OBSTACLE_ALLOCATOR] = "in the allocator, or in a program that has one built in",
	[OBSTACLE_LIBC] = "in a function of libc that may hold a lock",
	[OBSTACLE_SIGNAL_HANDLER] = "in a signal handler",
	[OBSTACLE_OTHER_STACK] = "on a coroutine's stack, or in Go",
	[OBSTACLE_SMALL_STACK] = "with too little stack left",
	[OBSTACLE_RESTARTABLE_SEQUENCE] = "in a restartable sequence",
	[OBSTACLE_TRANSFER] = "in a system call that a stop could cut short",
	[OBSTACLE_TIMEOUT] = "in a system call whose timeout a stop would begin again",
	[OBSTACLE_KERNEL] = "in the kernel",
	[OBSTACLE_LOADER_LOCK] = "kept out by the loader's lock",
	[OBSTACLE_TRACER] = "held by another tracer",
};

struct search {
	struct inject_target *target;
	struct safe_points *points;
	unsigned unreported;
	/* By tid: all that were ever seen. */
	GHashTable *known;
	/* Of struct candidate: those of the last round. */
	GPtrArray *present;
};

static struct candidate *candidate_of(struct search *search, pid_t tid)
{
	struct candidate *candidate = g_hash_table_lookup(search->known, GINT_TO_POINTER(tid));
	if (!candidate) {
		candidate = g_new0(struct candidate, 1);
		candidate->tid = tid;
		g_hash_table_insert(search->known, GINT_TO_POINTER(tid), candidate);
	}
	return candidate;
}

static enum borrow_result run_round(struct search *search, unsigned round, GError **error)
{
	struct inject_target *target = search->target;
	g_autofree char *maps = process_maps(target->process);
	g_autoptr(GArray) tids = procfs_list_threads(target->pid);
	g_ptr_array_set_size(search->present, 0);
	for (guint i = 0; i < tids->len; i++)
		g_ptr_array_add(search->present,
				candidate_of(search, g_array_index(tids, pid_t, i)));

	unsigned stops = 0, count = tids->len;
	for (enum stop_risk risk = 0; risk < RISK_TOO_HIGH && round >= first_rounds[risk]; risk++)
		for (guint i = 0; i < count && stops < STOPS_IN_A_ROUND; i++) {
			/* Each gets its turn to be first. */
			struct candidate *each = search->present->pdata[(i + round) % count];
			if (risk != RISK_NONE && each->risk != risk)
				continue;
			/* Afresh, so that it has little time to move on before the stop. */
			candidate_judge(each, target, search->points, maps);
			if (each->risk > risk)
				continue;
			stops++;
			enum borrow_result result =
				borrow_thread(target, search->points, each, maps, error);
			if (result == BORROW_UNREPORTED)
				return ++search->unreported > MOST_UNREPORTED &&
						       inject_target_has_library(target)
					       ? BORROW_LOADED
					       : BORROW_TRY_AGAIN;
			if (result != BORROW_TRY_AGAIN)
				return result;
		}
	return BORROW_TRY_AGAIN;
}

static gboolean give_up(const struct search *search, GError **error)
{
	unsigned counts[OBSTACLE_COUNT] = { 0 };
	for (guint i = 0; i < search->present->len; i++)
		counts[((struct candidate *)search->present->pdata[i])->obstacle
			       ?: OBSTACLE_KERNEL]++;
	g_autoptr(GString) where = g_string_new(NULL);
	for (enum obstacle each = OBSTACLE_NONE + 1; each < OBSTACLE_COUNT; each++)
		if (counts[each])
			g_string_append_printf(where, "%s%u %s", where->len ? "; " : "",
					       counts[each], obstacle_texts[each]);
	return collector_fail(
		error,
		"no thread came to a safe point in time (%s).\nTry again when it does "
		"other work, or restart it under `profd record`.",
		where->str);
}

gboolean thread_search_load(struct inject_target *target, int cancel, GError **error)
{
	g_autoptr(safe_points) points = safe_points_new(target);
	g_autoptr(GHashTable) known = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GPtrArray) present = g_ptr_array_new();
	struct search search = { target, points, 0, known, present };
	uint64_t deadline = clock_now() + LONGEST_SEARCH;
	for (unsigned round = 0; round < ROUNDS && clock_now() < deadline; round++) {
		struct timespec pause = clock_timespec(round * PAUSE_STEP);
		if (ppoll(&(struct pollfd){ cancel, POLLIN, 0 }, 1, &pause, NULL) > 0)
			return collector_fail(error, "the search for a thread was interrupted.\n"
						     "Run the command again.");
		if (!inject_target_check_state(target, error))
			return FALSE;
		process_read_mappings(target->process);
		enum borrow_result result = run_round(&search, round, error);
		if (result != BORROW_TRY_AGAIN)
			return result == BORROW_LOADED;
	}
	return give_up(&search, error);
}
