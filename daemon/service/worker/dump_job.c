/* A dump in a worker: wall-clock sampling until each thread has shown its stack. It stops no thread
 * and needs no right to trace, which a worker lacks. */
#include "base/clock.h"
#include "daemon/control/wire.h"
#include "daemon/service/worker/worker.h"
#include "daemon/snapshot/snapshot_json.h"
#include "daemon/snapshot/thread_wait.h"
#include "stacks/target/scope.h"

#define DUMP_FREQUENCY 499
#define DUMP_PATIENCE (2 * SECOND)
#define NAMING_PATIENCE_US (45 * G_USEC_PER_SEC)

static unsigned count_unseen(const struct snapshot *snapshot)
{
	unsigned count = 0;
	for (guint i = 0; i < snapshot->threads->len; i++) {
		const struct snapshot_thread *thread = snapshot->threads->pdata[i];
		count += !thread->frames->len && !thread->sample.thread->exit_time;
	}
	return count;
}

static bool has_exited(struct snapshot *snapshot, pid_t tid)
{
	const struct snapshot_thread *thread = snapshot_find_thread(snapshot, tid);
	return !thread || thread->sample.thread->exit_time;
}

static void sample_threads(struct snapshot *snapshot, struct collector *collector)
{
	g_autoptr(GHashTable) awaited = g_hash_table_new(NULL, NULL);
	g_autoptr(GArray) tids = procfs_list_threads(snapshot->pid);
	for (guint i = 0; i < tids->len; i++) {
		pid_t tid = g_array_index(tids, pid_t, i);
		snapshot_thread(snapshot, tid);
		g_hash_table_add(awaited, GINT_TO_POINTER(tid));
	}
	struct thread_wait wait = { .snapshot = snapshot,
				    .awaited = awaited,
				    .patience = DUMP_PATIENCE,
				    .is_done_with = has_exited,
				    .needs_user_frames = true };
	thread_wait_sample(&wait, collector);
}

static char *take_dump(const Profd__Worker__Job *job, GError **error)
{
	const Profd__V1__Dump *dump = job->dump;
	pid_t pid = (pid_t)dump->pid;
	struct sampling_options sampling = {
		.scope = { .pids = &pid,
			   .pid_count = 1,
			   .is_for_owner = job->is_for_owner,
			   .owner = job->owner },
		.mode = SAMPLE_WALL_TIME,
		.frequency = DUMP_FREQUENCY,
		.max_depth = LARGEST_MAX_DEPTH,
		.keeps_registers = true,
	};
	g_autofree char **folders = message_list(dump->symbol_folders, dump->n_symbol_folders);
	struct naming_options naming = { .symbol_folders = (const char *const *)folders,
					 .leave_out_inlined = dump->no_inline };
	g_autoptr(collector) collector = worker_open_collector(job, &sampling, &naming, error);
	if (!collector)
		return NULL;
	g_autoptr(snapshot) snapshot = snapshot_new(pid, &naming);
	snapshot->sampling = sampling;
	sample_threads(snapshot, collector);
	g_clear_pointer(&collector, collector_free);
	if (count_unseen(snapshot) == snapshot->threads->len || !procfs_live_thread(pid)) {
		g_set_error(error, REFUSAL, REASON(NOT_FOUND),
			    "pid %d exited, or gained rights, while it was read.\n"
			    "Start a short program with `profd record -- COMMAND`.",
			    pid);
		return NULL;
	}
	snapshot_name(snapshot, NAMING_PATIENCE_US);
	json_object *report = snapshot_json_new(snapshot, "dump", dump->is_private);
	snapshot_json_set_threads(report, snapshot, dump->is_private);
	char *text = g_strdup(json_object_to_json_string_ext(report, JSON_C_TO_STRING_PLAIN));
	json_object_put(report);
	return text;
}

gboolean dump_job_run(const Profd__Worker__Job *job, GError **error)
{
	g_autoptr(GError) failure = NULL;
	g_autofree char *text = take_dump(job, &failure);
	Profd__V1__Reply reply = PROFD__V1__REPLY__INIT;
	reply.dump = text;
	worker_send_reply(text ? wire_pack(&reply.base) : wire_pack_refusal(failure));
	return TRUE;
}
