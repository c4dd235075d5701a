/* Only a thread that has run can have started another, and only if a pid was given out. */
#include "collectors/ptrace/discovery.h"

#include "base/clock.h"

/* For what the quick search misses, such as a child whose parent thread has exited. */
#define FULL_SEARCH_INTERVAL SECOND
/* A thread that stays on its CPU is seen to have run only at the scheduler's next tick. */
#define SEARCH_AFTER_NEW_PID (20 * MILLISECOND)

void discovery_clear(struct discovery *discovery)
{
	g_clear_pointer(&discovery->earlier, g_ptr_array_unref);
	g_clear_pointer(&discovery->orphans, orphans_free);
}

static bool pids_were_given_out(struct discovery *discovery, uint64_t now)
{
	pid_t pid = procfs_last_pid();
	bool was_searching = discovery->is_searching;
	if (!pid || pid != discovery->last_pid)
		discovery->last_pid_time = now;
	discovery->last_pid = pid;
	discovery->is_searching = now - discovery->last_pid_time < SEARCH_AFTER_NEW_PID;
	return was_searching || discovery->is_searching;
}

static void find_threads(struct process_table *table, const struct process *process)
{
	g_autoptr(GArray) tids = procfs_list_threads(process->pid);
	for (guint i = 0; i < tids->len; i++) {
		pid_t tid = g_array_index(tids, pid_t, i);
		if (!g_hash_table_contains(process->threads, GINT_TO_POINTER(tid)))
			process_table_thread(table, process->pid, tid);
	}
}

static void find_children(struct process_table *table, const struct thread *thread)
{
	g_autoptr(GArray) children = g_array_new(FALSE, FALSE, sizeof(pid_t));
	procfs_list_children(thread->process->pid, thread->tid, children);
	for (guint i = 0; i < children->len; i++) {
		pid_t child = g_array_index(children, pid_t, i);
		const struct process *known = process_table_find(table, child);
		if (child != getpid() && (!known || known->has_ended) && procfs_live_thread(child))
			process_table_fork(table, thread->process->pid, thread->tid, child, child,
					   clock_now());
	}
}

/* @searched is the set of threads and processes that this round is done with. */
static void find_offspring(struct process_table *table, struct thread *thread, GHashTable *searched)
{
	if (thread->process->has_ended)
		return;
	if (g_hash_table_add(searched, thread->process) &&
	    process_table_confirm(table, thread->process))
		find_threads(table, thread->process);
	if (!thread->exit_time && g_hash_table_add(searched, thread))
		find_children(table, thread);
}

void discovery_find_changes(struct discovery *discovery, struct poller *poller)
{
	struct process_table *table = discovery->capture->processes;
	uint64_t now = clock_now();
	bool has_new_pids = pids_were_given_out(discovery, now);
	/* In a container, a new process may be the child of one outside. */
	if (now - discovery->last_full_search > FULL_SEARCH_INTERVAL ||
	    (has_new_pids && discovery->capture->options->scope.kind == SCOPE_ALL)) {
		discovery->last_full_search = now;
		process_table_read_scope(table);
	}

	if (discovery->orphans)
		orphans_find(discovery->orphans, discovery->last_pid);

	g_autoptr(GPtrArray) earlier = g_steal_pointer(&discovery->earlier);
	discovery->earlier = g_ptr_array_new_with_free_func((GDestroyNotify)thread_unref);
	g_autoptr(GHashTable) searched = g_hash_table_new(NULL, NULL);
	/* One may have started another after the last round's search, and waited by its poll. */
	for (guint i = 0; has_new_pids && earlier && i < earlier->len; i++)
		find_offspring(table, earlier->pdata[i], searched);
	const GPtrArray *changed;
	do {
		changed = poller_find_changes(poller);
		for (guint i = 0; i < changed->len; i++) {
			g_ptr_array_add(discovery->earlier, thread_ref(changed->pdata[i]));
			if (has_new_pids)
				find_offspring(table, changed->pdata[i], searched);
		}
	} while (has_new_pids && changed->len);
}

bool discovery_follow(struct discovery *discovery, struct thread *thread,
		      const struct task_status *status)
{
	struct process_table *table = discovery->capture->processes;
	struct process *process = thread->process;
	if (!status->program_mark)
		return status->is_kernel_thread;
	if (process->program_mark && process->program_mark != status->program_mark) {
		if (!process_table_confirm(table, process))
			return false;
		process_table_exec(table, process->pid, status->name, clock_now());
		process_table_find(table, process->pid)->program_mark = status->program_mark;
		return false;
	}
	process->program_mark = status->program_mark;
	thread_rename(thread, status->name);
	return true;
}
