/* The kernel takes milliseconds to plant a probe, and tens of them to remove one. */
#include "collectors/bpf/probe_planter.h"

#include <errno.h>

#include "base/clock.h"
#include "base/quiet_thread.h"
#include "stacks/target/broker.h"

/* A probe holds on to its process's task after the exit, so not many such are kept. */
#define MOST_ENDED 16
/* Other threads may outlast the main one this long in an exit or an exec. */
#define LONGEST_EXIT (100 * MILLISECOND)

struct planting {
	pid_t pid, tid;
	/* When the process began to lack the probes; 0 for one of the first. */
	uint64_t since;
	/* These belong to the thread. */
	GArray *links;
	bool was_tried;
};

struct probe_planter {
	const struct hit_programs *hits;
	struct capture *capture;
	struct process_watcher watcher;
	/* Of struct planting, by pid. */
	GHashTable *plantings;
	/* Each planting passes twice: to be planted, and to be freed. The planter itself ends it,
	 * and its `replaces` follows the first replacements.
	 */
	GAsyncQueue *work;
	pthread_t thread;
	bool has_thread, has_started, replaces;

	/* These belong to the thread, while there is one. */
	GQueue ended;
	unsigned late_count, missed_count, failed_count;
	uint64_t longest_gap;
	int failure;
	bool has_kept_old;
};

static void planting_free(void *planting)
{
	g_array_unref(((struct planting *)planting)->links);
	g_free(planting);
}

static void plant(struct probe_planter *planter, struct planting *planting)
{
	planting->was_tried = true;
	int failure;
	if (broker_exists() && planting->tid && planting->tid != planting->pid) {
		/* The service probes only by the main thread, which has ended. */
		failure = ENOTSUP;
	} else if (broker_exists()) {
		broker_open_by_id(BROKER_PROBE_PROCESS, planting->pid);
		failure = errno == EPERM ? ESRCH : errno;
	} else {
		failure = hit_programs_plant(planter->hits, planting->pid, planting->tid,
					     planter->replaces, planting->links);
	}
	if (failure && failure != ESRCH) {
		planter->failure = failure;
		planter->failed_count++;
	} else if (planting->since && failure) {
		planter->missed_count++;
	} else if (planting->since) {
		planter->late_count++;
		planter->longest_gap = MAX(planter->longest_gap, clock_now() - planting->since);
	}
}

/* If a target lacks its replacement, the old probes have to stay. */
static void replace_probes(struct probe_planter *planter)
{
	planter->has_kept_old = planter->failed_count;
	if (!planter->has_kept_old)
		hit_programs_use_replacements(planter->hits);
}

static void *work(void *data)
{
	struct probe_planter *planter = data;
	for (struct planting *next; (next = g_async_queue_pop(planter->work)) != data;) {
		if ((void *)next == &planter->replaces)
			replace_probes(planter);
		else if (!next->was_tried)
			plant(planter, next);
		else if (next->links->len)
			g_queue_push_tail(&planter->ended, next);
		else
			planting_free(next);
		while (planter->ended.length > MOST_ENDED && !g_async_queue_length(planter->work))
			planting_free(g_queue_pop_head(&planter->ended));
	}
	return NULL;
}

static void hand_over(struct probe_planter *planter, struct planting *planting)
{
	if (planter->has_started || planter->replaces)
		g_async_queue_push(planter->work, planting);
	else
		plant(planter, planting);
}

static void add(struct probe_planter *planter, pid_t pid, pid_t tid, uint64_t since)
{
	struct planting *planting = g_new(struct planting, 1);
	*planting = (struct planting){ pid, tid, planter->has_started ? since : 0,
				       .links = links_new() };
	g_hash_table_insert(planter->plantings, GINT_TO_POINTER(pid), planting);
	hand_over(planter, planting);
}

static void drop(struct probe_planter *planter, pid_t pid)
{
	void *planting;
	if (g_hash_table_steal_extended(planter->plantings, GINT_TO_POINTER(pid), NULL, &planting))
		hand_over(planter, planting);
}

/* The probes outlast an exec, unless their thread does not. The broker's end with one. */
static void on_process_found(void *data, struct process *process)
{
	struct probe_planter *planter = data;
	const struct planting *known =
		g_hash_table_lookup(planter->plantings, GINT_TO_POINTER(process->pid));
	if (process->is_stranger ||
	    (known && !process->is_forked && known->tid == process->pid && !broker_exists()))
		return;
	drop(planter, process->pid);
	add(planter, process->pid,
	    planter->has_started ? process->pid : procfs_live_thread(process->pid),
	    known && broker_exists() ? 0 : process->compared_time);
}

struct probe_planter *probe_planter_new(const struct hit_programs *hits, struct capture *capture,
					bool replaces)
{
	struct probe_planter *planter = g_new(struct probe_planter, 1);
	*planter = (struct probe_planter){
		.hits = hits,
		.capture = capture,
		.watcher = { .found = on_process_found, .data = planter },
		.plantings = g_hash_table_new_full(NULL, NULL, NULL, planting_free),
		.work = g_async_queue_new(),
		.replaces = replaces,
	};
	process_table_watch(capture->processes, &planter->watcher);
	if (replaces)
		g_async_queue_push(planter->work, &planter->replaces);
	planter->has_started = planter->has_thread = true;
	planter->thread = quiet_thread_start("probe-planter", work, planter);
	return planter;
}

/* The kernel drops a process's probes when the thread for which they were planted exits. */
static void follow_process(struct probe_planter *planter, const struct planting *planting)
{
	pid_t pid = planting->pid;
	const struct process *process = process_table_find(planter->capture->processes, pid);
	if (!process || process->has_ended) {
		drop(planter, pid);
		return;
	}
	const struct thread *thread =
		g_hash_table_lookup(process->threads, GINT_TO_POINTER(planting->tid));
	if (thread && (!thread->exit_time ||
		       (broker_exists() && clock_now() < thread->exit_time + LONGEST_EXIT)))
		return;
	pid_t heir = procfs_live_thread(pid);
	if (heir == planting->tid || !procfs_is_live(pid, heir))
		return;
	drop(planter, pid);
	add(planter, pid, heir, thread ? thread->exit_time : clock_now());
}

void probe_planter_follow(struct probe_planter *planter)
{
	if (!planter->has_thread)
		return;
	g_autoptr(GList) plantings = g_hash_table_get_values(planter->plantings);
	for (const GList *each = plantings; each; each = each->next)
		follow_process(planter, each->data);
}

static void stop_thread(struct probe_planter *planter)
{
	if (!planter->has_thread)
		return;
	planter->has_thread = false;
	process_table_unwatch(planter->capture->processes, &planter->watcher);
	g_async_queue_push(planter->work, planter);
	pthread_join(planter->thread, NULL);
}

void probe_planter_finish(struct probe_planter *planter)
{
	if (broker_exists())
		probe_planter_follow(planter);
	stop_thread(planter);
	if (planter->has_kept_old) {
		capture_note(planter->capture,
			     "other processes have started a probed file, and were slowed by its "
			     "probes. These could not be confined to the targets: %s.\n"
			     "Probe fewer functions or processes.",
			     g_strerror(planter->failure));
		return;
	}
	if (planter->late_count || planter->missed_count)
		capture_note(
			planter->capture,
			"the probes' counts lack the first hits of %u new processes: %u of them "
			"were probed within %.0f ms, and the others had ended by then. To spare "
			"other programs that use the file, each process is probed by itself.\n"
			"As root, probe a copy of the file that only the targets use.",
			planter->late_count + planter->missed_count, planter->late_count,
			(double)planter->longest_gap / MILLISECOND + 0.5);
	if (planter->failed_count)
		capture_note(
			planter->capture,
			"the probes' counts lack the hits of %u processes, in which they could not "
			"be planted: %s.\nProbe fewer functions or processes%s.",
			planter->failed_count,
			planter->failure == ENOTSUP ? "the main thread had ended"
						    : g_strerror(planter->failure),
			broker_exists() ? ", or run with sudo" : "");
}

void probe_planter_free(struct probe_planter *planter)
{
	stop_thread(planter);
	g_queue_clear_full(&planter->ended, planting_free);
	g_hash_table_unref(planter->plantings);
	g_async_queue_unref(planter->work);
	g_free(planter);
}
