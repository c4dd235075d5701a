/* Reads the blocked threads where they lie. Each of the others gives one sample, or where that was
 * asked for, is stopped for a moment. */
#include "daemon/crash/dump.h"

#include <errno.h>

#include "collectors/clock.h"
#include "collectors/failure.h"
#include "collectors/process/scope.h"
#include "collectors/ptrace/stopper.h"
#include "collectors/runtime/dotnet_listing.h"
#include "daemon/crash/report_fields.h"
#include "daemon/crash/snapshot_json.h"

/* The first reading of a file's unwind rules is slow enough for a thread to wake meanwhile. */
#define TRIES_WHILE_BLOCKED 3
#define STOP_PATIENCE (200 * MICROSECOND)
/* A thread is sampled, or stops, only once it gets a CPU. */
#define RUNNING_PATIENCE (5 * SECOND)
#define SAMPLING_FREQUENCY 999
#define POLL_INTERVAL_MS 10
#define NAMING_PATIENCE_US (60 * G_USEC_PER_SEC)

struct dump {
	struct sink sink;
	struct snapshot *snapshot;
	/* The ids of the threads that have no stack yet. */
	GHashTable *awaited;
	bool stops_threads;
};

static bool read_if_blocked(struct snapshot *snapshot, pid_t tid)
{
	struct snapshot_thread *thread = snapshot_thread(snapshot, tid);
	return thread->sample.thread->exit_time || snapshot_read_blocked(snapshot, thread);
}

static void read_blocked_threads(struct dump *dump)
{
	g_autoptr(GArray) tids = procfs_list_threads(dump->snapshot->pid);
	for (guint i = 0; i < tids->len; i++) {
		pid_t tid = g_array_index(tids, pid_t, i);
		bool is_read = false;
		for (int tries = 0; tries < TRIES_WHILE_BLOCKED && !is_read; tries++)
			is_read = read_if_blocked(dump->snapshot, tid);
		if (!is_read)
			g_hash_table_add(dump->awaited, GINT_TO_POINTER(tid));
	}
}

static gboolean is_done_with(void *tid, void *unused, void *data)
{
	struct dump *dump = data;
	struct task_status status;
	if (!procfs_status(dump->snapshot->pid, GPOINTER_TO_INT(tid), &status) ||
	    status.state == 'Z')
		return TRUE;
	/* One that was asked to stop would be found in that stop. */
	return !dump->stops_threads && read_if_blocked(dump->snapshot, GPOINTER_TO_INT(tid));
}

static gboolean on_poll(void *data)
{
	struct dump *dump = data;
	capture_drain(dump->snapshot->capture);
	g_hash_table_foreach_remove(dump->awaited, is_done_with, dump);
	return G_SOURCE_CONTINUE;
}

static void await_threads(struct dump *dump)
{
	guint polls = g_timeout_add(POLL_INTERVAL_MS, on_poll, dump);
	for (uint64_t deadline = clock_now() + RUNNING_PATIENCE;
	     g_hash_table_size(dump->awaited) && clock_now() < deadline;)
		g_main_context_iteration(NULL, TRUE);
	g_source_remove(polls);
}

static void take_stopped(void *data, struct thread *known, const struct registers *registers)
{
	struct dump *dump = data;
	struct snapshot_thread *thread = snapshot_thread(dump->snapshot, known->tid);
	thread->sample.state = THREAD_RUNNING;
	thread->sample.registers = *registers;
	snapshot_unwind(dump->snapshot, thread);
	g_hash_table_remove(dump->awaited, GINT_TO_POINTER(known->tid));
}

static void stop_thread(struct dump *dump, struct stopper *stopper, pid_t tid)
{
	struct snapshot *snapshot = dump->snapshot;
	int failure =
		stopper_stop(stopper, snapshot_thread(snapshot, tid)->sample.thread, STOP_PATIENCE);
	if (failure)
		g_hash_table_remove(dump->awaited, GINT_TO_POINTER(tid));
	g_autofree char *tracer = failure == EPERM ? scope_describe_tracer(snapshot->pid) : NULL;
	if (tracer)
		snapshot_note(snapshot,
			      "%s, so its running threads have no stacks.\nDetach that debugger.",
			      tracer);
}

static void stop_running_threads(struct dump *dump)
{
	g_autoptr(stopper) stopper = stopper_new(0, take_stopped, dump);
	g_autoptr(GList) tids = g_hash_table_get_keys(dump->awaited);
	for (const GList *each = tids; each; each = each->next)
		stop_thread(dump, stopper, GPOINTER_TO_INT(each->data));
	await_threads(dump);
}

static void take_sample(struct sink *sink, const struct sample *sample)
{
	struct dump *dump = (struct dump *)sink;
	pid_t tid = sample->thread->tid;
	if (sample->thread->process == dump->snapshot->process &&
	    g_hash_table_remove(dump->awaited, GINT_TO_POINTER(tid)))
		snapshot_take_sample(dump->snapshot, snapshot_thread(dump->snapshot, tid), sample);
}

/* The next sample serves as well as one that was lost. */
static void ignore_loss(struct sink *sink, enum loss_unit unit, const char *cause, uint64_t count)
{
}

static void pass_note_on(struct sink *sink, const char *text)
{
	struct sink *own = &((struct dump *)sink)->snapshot->sink;
	own->take_note(own, text);
}

static gboolean sample_running_threads(struct dump *dump, const struct collector_type *type,
				       GError **error)
{
	struct snapshot *snapshot = dump->snapshot;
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
	dump->sink = (struct sink){ .take_sample = take_sample,
				    .count_loss = ignore_loss,
				    .take_note = pass_note_on };
	snapshot->capture->sink = &dump->sink;
	snapshot->capture->start_time = clock_now();
	collector->type->start(collector, snapshot->capture);
	await_threads(dump);
	collector->type->stop(collector);
	snapshot->capture->sink = &snapshot->sink;
	return TRUE;
}

static gboolean read_threads(struct snapshot *snapshot, const struct collector_type *type,
			     GError **error)
{
	g_autoptr(GHashTable) awaited = g_hash_table_new(NULL, NULL);
	struct dump dump = { .snapshot = snapshot,
			     .awaited = awaited,
			     .stops_threads = collector_stops_threads(type) };
	read_blocked_threads(&dump);
	if (!g_hash_table_size(awaited))
		return TRUE;
	if (dump.stops_threads)
		stop_running_threads(&dump);
	else if (!sample_running_threads(&dump, type, error))
		return FALSE;
	if (g_hash_table_size(awaited))
		snapshot_note(snapshot,
			      "some running threads have no stacks: they got no CPU, or stayed in "
			      "the kernel, which only root can sample.\n"
			      "Try again with sudo, or allow a stop with --collector ptrace.");
	return TRUE;
}

static void learn_dotnet_code(struct snapshot *snapshot)
{
	g_autoptr(GError) error = NULL;
	if (!dotnet_listing_load(snapshot->capture, snapshot->process, &error))
		snapshot_note(snapshot, ".NET gives no names: %s", error->message);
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
	learn_dotnet_code(snapshot);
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
