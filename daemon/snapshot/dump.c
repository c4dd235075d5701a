/* Reads the blocked threads where they lie. Each of the others gives one sample, or where that was
 * asked for, is stopped for a moment. */
#include "daemon/snapshot/dump.h"

#include <errno.h>

#include "base/clock.h"
#include "base/failure.h"
#include "collectors/ptrace/stopper.h"
#include "daemon/snapshot/report_fields.h"
#include "daemon/snapshot/snapshot_json.h"
#include "daemon/snapshot/thread_wait.h"
#include "stacks/runtimes/table.h"
#include "stacks/target/scope.h"

/* The first reading of a file's unwind rules is slow enough for a thread to wake meanwhile. */
#define TRIES_WHILE_BLOCKED 3
#define STOP_PATIENCE (200 * MICROSECOND)
/* A thread is sampled, or stops, only once it gets a CPU. */
#define RUNNING_PATIENCE (5 * SECOND)
#define SAMPLING_FREQUENCY 999
#define NAMING_PATIENCE_US (60 * G_USEC_PER_SEC)

static bool read_if_blocked(struct snapshot *snapshot, pid_t tid)
{
	struct snapshot_thread *thread = snapshot_thread(snapshot, tid);
	return thread->sample.thread->exit_time || snapshot_read_blocked(snapshot, thread);
}

static void read_blocked_threads(struct thread_wait *wait)
{
	g_autoptr(GArray) tids = procfs_list_threads(wait->snapshot->pid);
	for (guint i = 0; i < tids->len; i++) {
		pid_t tid = g_array_index(tids, pid_t, i);
		bool is_read = false;
		for (int tries = 0; tries < TRIES_WHILE_BLOCKED && !is_read; tries++)
			is_read = read_if_blocked(wait->snapshot, tid);
		if (!is_read)
			g_hash_table_add(wait->awaited, GINT_TO_POINTER(tid));
	}
}

static bool has_exited(struct snapshot *snapshot, pid_t tid)
{
	struct task_status status;
	return !procfs_status(snapshot->pid, tid, &status) || status.state == 'Z';
}

static bool read_unless_running(struct snapshot *snapshot, pid_t tid)
{
	return has_exited(snapshot, tid) || read_if_blocked(snapshot, tid);
}

static void take_stopped(void *data, struct thread *known, const struct registers *registers)
{
	struct thread_wait *wait = data;
	struct snapshot_thread *thread = snapshot_thread(wait->snapshot, known->tid);
	thread->sample.state = THREAD_RUNNING;
	thread->sample.registers = *registers;
	snapshot_unwind(wait->snapshot, thread);
	g_hash_table_remove(wait->awaited, GINT_TO_POINTER(known->tid));
}

static void stop_thread(struct thread_wait *wait, struct stopper *stopper, pid_t tid)
{
	struct snapshot *snapshot = wait->snapshot;
	int failure =
		stopper_stop(stopper, snapshot_thread(snapshot, tid)->sample.thread, STOP_PATIENCE);
	if (failure)
		g_hash_table_remove(wait->awaited, GINT_TO_POINTER(tid));
	g_autofree char *tracer = failure == EPERM ? scope_describe_tracer(snapshot->pid) : NULL;
	if (tracer)
		snapshot_note(snapshot,
			      "%s, so its running threads have no stacks.\nDetach that debugger.",
			      tracer);
}

static void stop_running_threads(struct thread_wait *wait)
{
	g_autoptr(stopper) stopper = stopper_new(0, take_stopped, wait);
	g_autoptr(GList) tids = g_hash_table_get_keys(wait->awaited);
	for (const GList *each = tids; each; each = each->next)
		stop_thread(wait, stopper, GPOINTER_TO_INT(each->data));
	thread_wait_run(wait);
}

static gboolean sample_running_threads(struct thread_wait *wait, const struct collector_type *type,
				       GError **error)
{
	struct snapshot *snapshot = wait->snapshot;
	snapshot->sampling.mode = SAMPLE_CPU_TIME;
	snapshot->sampling.frequency = SAMPLING_FREQUENCY;
	snapshot->sampling.keeps_registers = true;
	struct sampling_options sampling = snapshot->sampling;
	sampling.max_depth = LARGEST_MAX_DEPTH;
	g_autofree char *passed_over = NULL;
	g_autoptr(collector) collector = collector_open(type, &sampling, &passed_over, error);
	if (!collector) {
		g_prefix_error(error, "cannot read the running threads of pid %d: ", snapshot->pid);
		return FALSE;
	}
	thread_wait_sample(wait, collector);
	return TRUE;
}

static gboolean read_threads(struct snapshot *snapshot, const struct collector_type *type,
			     GError **error)
{
	g_autoptr(GHashTable) awaited = g_hash_table_new(NULL, NULL);
	bool stops_threads = collector_stops_threads(type);
	struct thread_wait wait = {
		.snapshot = snapshot,
		.awaited = awaited,
		.patience = RUNNING_PATIENCE,
		/* One that was asked to stop would be found in that stop. */
		.is_done_with = stops_threads ? has_exited : read_unless_running,
	};
	read_blocked_threads(&wait);
	if (!g_hash_table_size(awaited))
		return TRUE;
	if (stops_threads)
		stop_running_threads(&wait);
	else if (!sample_running_threads(&wait, type, error))
		return FALSE;
	if (g_hash_table_size(awaited))
		snapshot_note(snapshot,
			      "some running threads have no stacks: they got no CPU, or stayed in "
			      "the kernel, which only root can sample.\n"
			      "Try again with sudo, or allow a stop with --collector ptrace.");
	return TRUE;
}

static bool has_a_stack(const struct snapshot *snapshot)
{
	for (guint i = 0; i < snapshot->threads->len; i++)
		if (((const struct snapshot_thread *)snapshot->threads->pdata[i])->frames->len)
			return true;
	return false;
}

json_object *dump_take(const struct dump_options *options, GError **error)
{
	pid_t pid = options->pid;
	if (!scope_check(&(struct scope){ .pids = &pid, .pid_count = 1 }, error) ||
	    !stopper_check(pid, error))
		return NULL;
	g_autoptr(snapshot) snapshot = snapshot_new(pid, &options->naming);
	g_autoptr(json_object) report = snapshot_json_new(snapshot, "dump", options->is_private);
	snapshot_learn_managed_code(snapshot, -1);
	for (int i = 0; runtimes[i]; i++)
		if (runtimes[i]->list_code)
			runtimes[i]->list_code(snapshot->capture->stacks.jit, snapshot->process);
	gboolean is_read = read_threads(snapshot, options->collector, error);
	if ((!is_read || !has_a_stack(snapshot)) && !procfs_live_thread(pid)) {
		g_clear_error(error);
		collector_set_error(error,
				    "pid %d exited while it was read.\n"
				    "Start a short program with `profd record -- COMMAND`.",
				    pid);
		return NULL;
	}
	if (!is_read)
		return NULL;
	snapshot_name(snapshot, NAMING_PATIENCE_US);
	snapshot_json_set_threads(report, snapshot, options->is_private);
	return g_steal_pointer(&report);
}
