/* Takes the threads from one of three sources, and names and describes them alike. */
#include "daemon/snapshot/dump.h"

#include <errno.h>

#include "base/clock.h"
#include "base/failure.h"
#include "collectors/ptrace/stopper.h"
#include "daemon/snapshot/gil_holders.h"
#include "daemon/snapshot/snapshot_json.h"
#include "daemon/snapshot/tasks.h"
#include "stacks/runtimes/managed/reader.h"
#include "stacks/runtimes/table.h"

/* The first reading of a file's unwind rules is slow enough for a thread to wake meanwhile. */
#define TRIES_WHILE_BLOCKED 3
#define STOP_PATIENCE (200 * MICROSECOND)
/* A thread is sampled, or stops, only once it gets a CPU. */
#define RUNNING_PATIENCE (5 * SECOND)
#define WALL_PATIENCE (2 * SECOND)
/* For a stack that tells more than a thread's first: one with all of an interpreter's frames, or
 * with the GIL. */
#define BETTER_STACK_PATIENCE (100 * MILLISECOND)
#define POLL_INTERVAL_MS 10
#define SAMPLING_FREQUENCY 999
#define NAMING_PATIENCE_US (45 * G_USEC_PER_SEC)

#define EXITED                                                                             \
	"pid %d exited%s while it was read.\nStart a short program with `profd record -- " \
	"COMMAND`."

struct wait {
	struct snapshot *snapshot;
	/* Asked at each poll about each awaited thread. True ends the wait for it. */
	GHRFunc is_done_with;
	uint64_t patience;
};

static gboolean is_known_to_have_exited(void *tid, void *thread, void *snapshot)
{
	return ((struct snapshot_thread *)thread)->sample.thread->exit_time != 0;
}

static gboolean has_exited(void *tid, void *thread, void *snapshot)
{
	return !procfs_is_live(((struct snapshot *)snapshot)->pid, GPOINTER_TO_INT(tid));
}

static gboolean read_unless_running(void *tid, void *thread, void *snapshot)
{
	return has_exited(tid, thread, snapshot) || snapshot_read_blocked(snapshot, thread);
}

/* Threads that take turns with the GIL are mostly found waiting, which would look like a deadlock.
 */
static gboolean read_unless_due_to_run(void *tid, void *data, void *snapshot)
{
	struct snapshot_thread *thread = data;
	if (!read_unless_running(tid, thread, snapshot))
		return FALSE;
	uint64_t now = clock_now();
	thread->first_stack_time = thread->first_stack_time ?: now;
	return thread->gil != GIL_AWAITED || gil_holders_count(snapshot) ||
	       now > thread->first_stack_time + BETTER_STACK_PATIENCE;
}

static gboolean on_poll(void *data)
{
	const struct wait *wait = data;
	struct capture *capture = wait->snapshot->capture;
	capture_drain(capture);
	if (capture->accounting)
		capture_settle(capture);
	g_hash_table_foreach_remove(wait->snapshot->awaited, wait->is_done_with, wait->snapshot);
	return G_SOURCE_CONTINUE;
}

static void await_stacks(struct wait wait)
{
	guint polls = g_timeout_add(POLL_INTERVAL_MS, on_poll, &wait);
	for (uint64_t deadline = clock_now() + wait.patience;
	     g_hash_table_size(wait.snapshot->awaited) && clock_now() < deadline;)
		g_main_context_iteration(NULL, TRUE);
	g_source_remove(polls);
}

static void take_sample(struct sink *sink, const struct sample *sample)
{
	struct snapshot *snapshot = (struct snapshot *)sink;
	void *tid = GINT_TO_POINTER(sample->thread->tid);
	struct snapshot_thread *thread = g_hash_table_lookup(snapshot->awaited, tid);
	/* A wall-clock sample may have none of the thread's own frames, and another comes soon. */
	bool needs_frames = snapshot->sampling.mode == SAMPLE_WALL_TIME;
	if (!thread || sample->thread != thread->sample.thread || !sample->stack)
		return;
	snapshot_take_sample(snapshot, thread, sample);
	thread->first_stack_time = thread->first_stack_time ?: sample->time;
	/* The kernel learns from a poll that went past its copy. */
	bool is_cut = needs_frames && sample->stack->end == WALK_UNREADABLE;
	bool may_get_more = (thread->missing_frames_of || is_cut) &&
			    sample->time < thread->first_stack_time + BETTER_STACK_PATIENCE;
	if ((thread->frames->len || !needs_frames) && !may_get_more)
		g_hash_table_remove(snapshot->awaited, tid);
}

/* The next sample serves as well as one that was lost. */
static void ignore_loss(struct sink *sink, enum loss_unit unit, const char *cause, uint64_t count)
{
}

/* Takes @collector. */
static void await_samples(struct wait wait, struct collector *collector)
{
	wait.snapshot->sink.take_sample = take_sample;
	wait.snapshot->sink.count_loss = ignore_loss;
	capture_start(wait.snapshot->capture, clock_now());
	collector->type->start(collector, wait.snapshot->capture);
	await_stacks(wait);
	collector->type->stop(collector);
	collector_free(collector);
}

static void await_all_threads(struct snapshot *snapshot)
{
	g_autoptr(GArray) tids = procfs_list_threads(snapshot->pid);
	for (guint i = 0; i < tids->len; i++) {
		pid_t tid = g_array_index(tids, pid_t, i);
		g_hash_table_insert(snapshot->awaited, GINT_TO_POINTER(tid),
				    snapshot_thread(snapshot, tid));
	}
}

static void take_stopped(void *snapshot, struct thread *known, const struct registers *registers)
{
	struct snapshot_thread *thread = snapshot_thread(snapshot, known->tid);
	thread->sample.state = THREAD_RUNNING;
	thread->sample.registers = *registers;
	snapshot_unwind(snapshot, thread);
	g_hash_table_remove(((struct snapshot *)snapshot)->awaited, GINT_TO_POINTER(known->tid));
}

static void stop_running_threads(struct snapshot *snapshot)
{
	g_autoptr(stopper) stopper = stopper_new(0, take_stopped, snapshot);
	g_autoptr(GList) threads = g_hash_table_get_values(snapshot->awaited);
	for (const GList *each = threads; each; each = each->next) {
		struct thread *thread = ((struct snapshot_thread *)each->data)->sample.thread;
		int failure = stopper_stop(stopper, thread, STOP_PATIENCE);
		if (failure)
			g_hash_table_remove(snapshot->awaited, GINT_TO_POINTER(thread->tid));
		g_autofree char *tracer =
			failure == EPERM ? scope_describe_tracer(snapshot->pid) : NULL;
		if (tracer)
			snapshot_note(
				snapshot,
				"%s, so its running threads have no stacks.\nDetach that debugger.",
				tracer);
	}
	/* One that was asked to stop would be found blocked in that stop. */
	await_stacks((struct wait){ snapshot, has_exited, RUNNING_PATIENCE });
}

static gboolean has_had_a_stack(void *tid, void *thread, void *snapshot)
{
	return ((struct snapshot_thread *)thread)->first_stack_time != 0;
}

static void note_missing_frames(struct snapshot *snapshot)
{
	for (guint i = 0; i < snapshot->threads->len; i++) {
		const struct snapshot_thread *thread = snapshot->threads->pdata[i];
		if (thread->missing_frames_of && thread->sample.state == THREAD_RUNNING)
			snapshot_note(snapshot,
				      "%s's functions are missing where a thread was running: perf "
				      "cannot take them.\nRun with sudo or through the service, or "
				      "allow a stop with --collector ptrace.",
				      thread->missing_frames_of->title);
	}
}

static gboolean sample_running_threads(struct snapshot *snapshot, const struct collector_type *type,
				       GError **error)
{
	snapshot->sampling.mode = SAMPLE_CPU_TIME;
	snapshot->sampling.frequency = SAMPLING_FREQUENCY;
	snapshot->sampling.keeps_registers = true;
	struct sampling_options sampling = snapshot->sampling;
	sampling.max_depth = LARGEST_MAX_DEPTH;
	g_autofree char *passed_over = NULL;
	struct collector *collector = collector_open(type, &sampling, &passed_over, error);
	if (!collector) {
		g_prefix_error(error, "cannot read the running threads of pid %d: ", snapshot->pid);
		return FALSE;
	}
	bool is_perf = collector->type == &perf_collector_type;
	/* A note on a sample would stay when a better reading has replaced that. */
	snapshot->capture->stacks.has_noted_missing_frames = true;
	await_samples((struct wait){ snapshot,
				     is_perf ? read_unless_running : read_unless_due_to_run,
				     RUNNING_PATIENCE },
		      collector);
	g_hash_table_foreach_remove(snapshot->awaited, has_had_a_stack, NULL);
	if (is_perf)
		note_missing_frames(snapshot);
	return TRUE;
}

static gboolean read_threads(struct snapshot *snapshot, const struct collector_type *type,
			     GError **error)
{
	await_all_threads(snapshot);
	for (int i = 0; i < TRIES_WHILE_BLOCKED; i++)
		g_hash_table_foreach_remove(snapshot->awaited, read_unless_running, snapshot);
	if (!g_hash_table_size(snapshot->awaited))
		return TRUE;
	if (collector_stops_threads(type))
		stop_running_threads(snapshot);
	else if (!sample_running_threads(snapshot, type, error))
		return FALSE;
	if (g_hash_table_size(snapshot->awaited))
		snapshot_note(snapshot,
			      "some running threads have no stacks: they got no CPU, or stayed in "
			      "the kernel, which only root can sample.\n"
			      "Try again with sudo, or allow a stop with --collector ptrace.");
	gil_holders_reread(snapshot);
	return TRUE;
}

static bool has_a_stack(const struct snapshot *snapshot)
{
	for (guint i = 0; i < snapshot->threads->len; i++)
		if (((const struct snapshot_thread *)snapshot->threads->pdata[i])->frames->len)
			return true;
	return false;
}

/* Reads the blocked threads where they lie. Each of the others gives one sample, or where that was
 * asked for, is stopped for a moment. */
static struct snapshot *read_live(const struct dump_options *options, GError **error)
{
	pid_t pid = options->pid;
	if (!scope_check(&(struct scope){ .pids = &pid, .pid_count = 1 }, error) ||
	    !stopper_check(pid, error))
		return NULL;
	g_autoptr(snapshot) snapshot = snapshot_new(pid, &options->naming);
	snapshot_learn_managed_code(snapshot, -1);
	for (int i = 0; runtimes[i]; i++)
		if (runtimes[i]->list_code)
			runtimes[i]->list_code(snapshot->capture->stacks.jit, snapshot->process);
	gboolean is_read = read_threads(snapshot, options->collector, error);
	if ((!is_read || !has_a_stack(snapshot)) && !procfs_live_thread(pid)) {
		g_clear_error(error);
		is_read = collector_fail(error, EXITED, pid, "");
	}
	return is_read ? g_steal_pointer(&snapshot) : NULL;
}

static struct snapshot *read_samples(const struct dump_options *options, GError **error)
{
	g_autoptr(snapshot) snapshot = snapshot_new(options->pid, &options->naming);
	snapshot->sampling = *options->sampling;
	await_all_threads(snapshot);
	await_samples((struct wait){ snapshot, is_known_to_have_exited, WALL_PATIENCE },
		      options->sampler);
	if (has_a_stack(snapshot) && procfs_live_thread(options->pid))
		return g_steal_pointer(&snapshot);
	collector_set_error(error, EXITED, options->pid, ", or gained rights,");
	return NULL;
}

json_object *dump_take(const struct dump_options *options, GError **error)
{
	g_autoptr(snapshot) snapshot =
		options->core	   ? core_dump_read(options->core, &options->naming, error)
		: options->sampler ? read_samples(options, error)
				   : read_live(options, error);
	if (!snapshot)
		return NULL;
	if (!options->core)
		gil_holders_note(snapshot);
	if (options->reads_tasks)
		snapshot_read_tasks(snapshot);
	json_object *report = snapshot_json_new(snapshot, "dump", options->is_private);
	snapshot_name(snapshot, NAMING_PATIENCE_US);
	snapshot_json_set_threads(report, snapshot, options->is_private);
	return report;
}
