/* The kernel forgets who forked an orphan, so it is known by what it has inherited. */
#include "collectors/ptrace/orphans.h"

#include <unistd.h>

#include "base/clock.h"

/* Past this, listing procfs is quicker than trying each pid. */
#define MOST_PIDS_TRIED 256

struct orphans {
	struct capture *capture;
	/* Pids up to the first have been looked at twice, and up to the second once. A pid is given
	 * out a moment before procfs shows it. */
	pid_t done_pid, seen_pid;
	uint64_t start_time;
	/* Sets of pids: the targets' ancestors, of which one adopts their orphans; and the targets'
	 * sessions. */
	GHashTable *ancestors, *sessions;
	/* profd's own helpers are orphans too. */
	uint64_t own_mark;
	/* Of pid_t: those that the last search found. */
	GArray *newcomers;
	bool has_noted, has_noted_short;
};

static bool has_pid(GHashTable *set, pid_t pid)
{
	return g_hash_table_contains(set, GINT_TO_POINTER(pid));
}

struct orphans *orphans_new(struct capture *capture)
{
	struct task_status status = { 0 };
	procfs_status(getpid(), getpid(), &status);
	struct orphans *orphans = g_new(struct orphans, 1);
	*orphans = (struct orphans){
		.capture = capture,
		.done_pid = procfs_last_pid(),
		.start_time = clock_read(CLOCK_BOOTTIME) - SECOND / sysconf(_SC_CLK_TCK),
		.ancestors = g_hash_table_new(NULL, NULL),
		.sessions = g_hash_table_new(NULL, NULL),
		.newcomers = g_array_new(FALSE, FALSE, sizeof(pid_t)),
		.own_mark = status.program_mark,
	};
	orphans->seen_pid = orphans->done_pid;
	const struct scope *scope = &capture->options->scope;
	for (unsigned i = 0; i < scope->pid_count; i++) {
		if (!procfs_status(scope->pids[i], scope->pids[i], &status))
			continue;
		g_hash_table_add(orphans->sessions, GINT_TO_POINTER(status.session));
		while (g_hash_table_add(orphans->ancestors, GINT_TO_POINTER(status.parent)) &&
		       procfs_status(status.parent, status.parent, &status))
			continue;
	}
	return orphans;
}

void orphans_free(struct orphans *orphans)
{
	g_hash_table_unref(orphans->ancestors);
	g_hash_table_unref(orphans->sessions);
	g_array_unref(orphans->newcomers);
	g_free(orphans);
}

/* An ancestor's own children are in its session, unless they have left it. */
static bool may_be_adopted(const struct orphans *orphans, const struct task_status *status)
{
	return status->parent && has_pid(orphans->ancestors, status->parent) &&
	       (status->parent == 1 || getsid(status->parent) != status->session);
}

static bool is_led_by_target(const struct orphans *orphans, pid_t leader)
{
	return process_table_find(orphans->capture->processes, leader) ||
	       (orphans->capture->options->scope.starts_at_exec && leader == getpid());
}

/* A target that is itself a fork shares its mark with others outside the scope. */
static bool is_copy_of_target(const struct orphans *orphans, const struct task_status *status)
{
	g_autoptr(GPtrArray) targets = process_table_list(orphans->capture->processes);
	for (guint i = 0; status->is_forked && status->program_mark && i < targets->len; i++) {
		const struct process *target = targets->pdata[i];
		struct task_status its;
		if (target->program_mark == status->program_mark &&
		    (target->exec_count || orphans->capture->options->scope.starts_at_exec ||
		     (procfs_status(target->pid, target->pid, &its) && !its.is_forked)))
			return true;
	}
	return false;
}

static char *working_folder(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/cwd", pid);
	return g_file_read_link(path, NULL);
}

static bool resembles_target(const struct orphans *orphans, pid_t pid, pid_t session)
{
	g_autofree char *its = working_folder(pid);
	g_autofree char *targets = working_folder(orphans->capture->options->scope.pids[0]);
	return has_pid(orphans->sessions, session) || (its && g_strcmp0(its, targets) == 0);
}

/* An orphan's parent was a target, or a child of one that no search has met. */
static bool targets_have_forked(const struct orphans *orphans)
{
	g_autoptr(GPtrArray) targets = process_table_list(orphans->capture->processes);
	g_autoptr(GArray) children = g_array_new(FALSE, FALSE, sizeof(pid_t));
	for (guint i = 0; i < targets->len && !children->len; i++) {
		const struct process *target = targets->pdata[i];
		struct task_status status;
		if (!procfs_status(target->pid, 0, &status) || status.state == 'Z') {
			if (targets->len > 1)
				return true;
		} else if (status.has_reaped || status.ignores_children) {
			return true;
		}
		g_autoptr(GArray) tids = procfs_list_threads(target->pid);
		for (guint thread = 0; thread < tids->len; thread++)
			procfs_list_children(target->pid, g_array_index(tids, pid_t, thread),
					     children);
	}
	return children->len;
}

static void examine(struct orphans *orphans, pid_t pid)
{
	struct process_table *table = orphans->capture->processes;
	const struct process *known = process_table_find(table, pid);
	struct task_status status;
	if ((known && !known->has_ended) || !procfs_status(pid, pid, &status) ||
	    status.state == 'Z' || status.start_time < orphans->start_time ||
	    !may_be_adopted(orphans, &status) || procfs_status_number(pid, "Tgid", 10) != pid ||
	    (status.program_mark == orphans->own_mark && status.is_forked))
		return;
	if (is_led_by_target(orphans, status.session) || is_led_by_target(orphans, status.group) ||
	    is_copy_of_target(orphans, &status)) {
		process_table_thread(table, pid, pid);
		g_array_append_val(orphans->newcomers, pid);
	} else if (!orphans->has_noted && (resembles_target(orphans, pid, status.session) ||
					   targets_have_forked(orphans))) {
		orphans->has_noted = true;
		capture_note(
			orphans->capture,
			"orphans such as pid %d are neither sampled nor counted: ptrace cannot "
			"tell whether a target started them.\n"
			"Run with sudo, or use --cgroup.",
			pid);
	}
}

/* No count has the time of an orphan that lives between two searches. If such orphans take more
 * than a few periods in all, a search meets one of them. */
static void note_short_lives(struct orphans *orphans)
{
	for (guint i = 0; i < orphans->newcomers->len && !orphans->has_noted_short; i++) {
		if (procfs_live_thread(g_array_index(orphans->newcomers, pid_t, i)))
			continue;
		orphans->has_noted_short = true;
		capture_note(
			orphans->capture,
			"the targets start orphans that live for about a period or less, whose "
			"time ptrace can neither sample nor count.\n"
			"Run with sudo, or use --cgroup.");
	}
	g_array_set_size(orphans->newcomers, 0);
}

void orphans_find(struct orphans *orphans, pid_t last_pid)
{
	note_short_lives(orphans);
	pid_t first = orphans->done_pid + 1;
	orphans->done_pid = orphans->seen_pid;
	orphans->seen_pid = last_pid;
	bool has_wrapped = last_pid < first - 1;
	if (!has_wrapped && last_pid - first < MOST_PIDS_TRIED) {
		for (pid_t pid = first; pid <= last_pid; pid++)
			examine(orphans, pid);
		return;
	}
	g_autoptr(GArray) pids = procfs_list_processes();
	for (guint i = 0; i < pids->len; i++) {
		pid_t pid = g_array_index(pids, pid_t, i);
		if (has_wrapped ? pid >= first || pid <= last_pid : pid >= first && pid <= last_pid)
			examine(orphans, pid);
	}
}
