/* Each stage's work. The report is saved early and often, so one cut short keeps what it had. */
#include "daemon/crash/reporter.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/report/json_fields.h"
#include "collectors/ptrace/stopper.h"
#include "daemon/crash/crash_folder.h"
#include "daemon/crash/hook.h"
#include "daemon/crash/stages.h"
#include "daemon/snapshot/backtrace.h"
#include "daemon/snapshot/report_fields.h"
#include "daemon/snapshot/snapshot_json.h"
#include "stacks/target/scope.h"

#define NAMING_PATIENCE_US (10 * G_USEC_PER_SEC)
#define FLIGHT_PATIENCE_MS 5000
#define LOG_PATIENCE_MS 1000
/* Leaves the last stages their time before the process gives up waiting. */
#define LATEST_END_OF_HOOK ((ABI_CRASH_WAIT_SECONDS - 2) * SECOND)

#define UNDUMPABLE                                                 \
	"the process is not dumpable, so only root may read it.\n" \
	"Record it with sudo, or let the service watch it."

struct reporter {
	const struct report_task *task;
	uint64_t start_time;
	int folder;
	char *path;
	struct faults *faults;
	struct stages *stages;
	struct snapshot *snapshot;
	struct suspension *suspension;
	json_object *report;
};

/* Standard error may be the very pipe that the program hung on. The report must not wait for it. */
static void tell(const struct report_task *task, const char *text)
{
	if (poll(&(struct pollfd){ STDERR_FILENO, POLLOUT, 0 }, 1, LOG_PATIENCE_MS) != 0)
		task->tell(text);
}

static void make_room(const struct reporter *reporter, uint32_t extra)
{
	uint32_t kept = reporter->task->options->reports_kept ?: DEFAULT_REPORTS_KEPT;
	if (!reporter->task->held)
		crash_folder_prune(reporter->folder, kept + extra);
}

static gboolean save_threads(struct reporter *reporter, GError **error)
{
	snapshot_json_set_threads(reporter->report, reporter->snapshot,
				  reporter->task->options->is_private);
	return stages_save(reporter->stages, reporter->report, error);
}

static void describe_crash(struct reporter *reporter)
{
	const struct abi_crash *crash = &reporter->faults->crash;
	const struct abi_fault *fault = &crash->faults[0];
	struct signal_facts signal = signal_facts_of(fault->signal);
	struct signal_facts handling = signal_facts_of(fault->handling);
	snapshot_json_set_signal(reporter->report, &signal);
	if (handling.number)
		snapshot_json_set_signal(
			set_child(reporter->report, "while_handling", json_object_new_object()),
			&handling);
	if (fault->flags & ABI_FAULT_FAILFAST && !reporter->task->options->is_private)
		snapshot_json_set_text(reporter->report, "failfast_message",
				       crash->failfast_message);
	if (fault->flags & ABI_FAULT_EXITED)
		snapshot_note(reporter->snapshot,
			      "the program's own handler took the signal, and then exited.");
	set_child(reporter->report, "flight_recording", NULL);
}

static void unwind_all(struct snapshot *snapshot)
{
	for (guint i = 0; i < snapshot->threads->len; i++) {
		struct snapshot_thread *thread = snapshot->threads->pdata[i];
		if (thread->sample.registers.known)
			snapshot_unwind(snapshot, thread);
		else
			snapshot_read_blocked(snapshot, thread);
	}
}

static void set_up(struct reporter *reporter)
{
	const struct report_task *task = reporter->task;
	/* Here too, since a reporter that is cut short never cleans up. */
	make_room(reporter, 1);
	reporter->snapshot = snapshot_new(task->pid, task->naming);
	if (task->memory)
		reporter->snapshot->process->memory = task->memory;
	reporter->report =
		snapshot_json_new(reporter->snapshot, "crash", task->options->is_private);
	describe_crash(reporter);
	faults_enter(reporter->faults, reporter->snapshot);
	/* An early save that fails ends nothing: the state writer tries again, and tells. */
	save_threads(reporter, NULL);
	/* Opening debug files takes longest, and so goes on while the other threads are stopped. */
	unwind_all(reporter->snapshot);
	if (reporter->faults->crash.faults[0].handling.number)
		stages_mark(reporter->stages, STAGE_DOUBLE_FAULT);
}

/* The kernel gives such a process's files to root. */
static bool is_undumpable(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/status", procfs_live_thread(pid));
	struct stat status;
	return geteuid() != 0 && stat(path, &status) == 0 && status.st_uid == 0;
}

static void note_obstacles(const struct reporter *reporter)
{
	struct snapshot *snapshot = reporter->snapshot;
	const struct suspension *held = reporter->task->held;
	g_autoptr(GError) refusal = NULL;
	if (!held && !stopper_check(snapshot->pid, &refusal)) {
		snapshot_note(snapshot, "the threads have no stacks: %s",
			      is_undumpable(snapshot->pid) ? UNDUMPABLE : refusal->message);
		return;
	}
	/* With held threads, the tracer may be the parent. */
	bool may_have_rival = !held;
	for (guint i = 0; held && i < held->threads->len; i++) {
		const struct held_thread *each =
			&g_array_index(held->threads, struct held_thread, i);
		may_have_rival |= !each->is_seized && !each->has_exited;
	}
	g_autofree char *tracer = may_have_rival ? scope_describe_tracer(snapshot->pid) : NULL;
	if (tracer)
		snapshot_note(snapshot, "%s, so its other threads were not suspended.", tracer);
}

static void enter_held(const struct reporter *reporter, const struct held_thread *held)
{
	struct sample *sample = &snapshot_thread(reporter->snapshot, held->tid)->sample;
	sample->state = held->state;
	sample->system_call = held->system_call;
	if (held->has_exited)
		sample->thread->exit_time = clock_now();
	/* A reporter with the right to trace reads the others itself, with their kernel frames. */
	if (held->has_stopped || reporter->task->held)
		sample->registers = held->registers;
}

static void suspend(struct reporter *reporter)
{
	struct snapshot *snapshot = reporter->snapshot;
	note_obstacles(reporter);
	if (!reporter->task->held)
		reporter->suspension = suspension_begin(
			snapshot->pid, faults_waiting_tid(reporter->faults, snapshot->pid));
	const GArray *threads = (reporter->task->held ?: reporter->suspension)->threads;
	for (guint i = 0; i < threads->len; i++)
		enter_held(reporter, &g_array_index(threads, struct held_thread, i));
	process_read_mappings(snapshot->process);
	faults_enter(reporter->faults, snapshot);
}

static char *describe_in_a_line(const struct reporter *reporter)
{
	json_object *thread = field_item(reporter->report, "threads", 0);
	g_autofree char *signal = backtrace_describe_signal(thread ?: reporter->report);
	g_autofree char *function = backtrace_name_culprit(thread);
	return g_strdup_printf("pid %d (%s) crashed with %s%s%s.", reporter->task->pid,
			       reporter->snapshot->process->name, signal, function ? " in " : "",
			       function ?: "");
}

static gboolean write_state(struct reporter *reporter, GError **error)
{
	snapshot_name(reporter->snapshot, NAMING_PATIENCE_US);
	gboolean is_saved = save_threads(reporter, error);
	g_autofree char *line = describe_in_a_line(reporter);
	g_autofree char *message =
		g_strdup_printf("%s\nRead the report with: profd crashes %s", line, reporter->path);
	tell(reporter->task, is_saved ? message : line);
	return is_saved;
}

static void await_flight_recording(struct reporter *reporter)
{
	struct pollfd notice = { .fd = reporter->task->flight_notice, .events = POLLIN };
	g_autofree char *name = g_strconcat(reporter->task->stem, FLIGHT_ENDING, NULL);
	if (notice.fd >= 0 && poll(&notice, 1, FLIGHT_PATIENCE_MS) >= 0 &&
	    faccessat(reporter->folder, name, F_OK, 0) == 0)
		set_text(reporter->report, "flight_recording", name);
}

static void invoke_hook(struct reporter *reporter)
{
	const struct crash_options *options = reporter->task->options;
	uint64_t spent = MIN(clock_now() - reporter->start_time, LATEST_END_OF_HOOK);
	uint64_t timeout =
		MIN(options->hook_timeout ?: DEFAULT_HOOK_TIMEOUT, LATEST_END_OF_HOOK - spent);
	g_autofree char *path = g_canonicalize_filename(reporter->path, NULL);
	g_autofree char *complaint = NULL;
	set_child(reporter->report, "hook", hook_run(options->hook, path, timeout, &complaint));
	if (complaint)
		tell(reporter->task, complaint);
}

static void read_process(struct reporter *reporter)
{
	set_up(reporter);
	stages_mark(reporter->stages, STAGE_SUSPEND_HANDSHAKE);
	suspend(reporter);

	stages_mark(reporter->stages, STAGE_UNMANAGED_STACKS);
	unwind_all(reporter->snapshot);
	save_threads(reporter, NULL);

	stages_mark(reporter->stages, STAGE_MANAGED_STACKS);
	if (snapshot_learn_managed_code(reporter->snapshot, reporter->task->agent_memory))
		unwind_all(reporter->snapshot);
	faults_enter_exceptions(reporter->faults, reporter->snapshot);
}

static gboolean run_stages(struct reporter *reporter, GError **error)
{
	const struct crash_options *options = reporter->task->options;
	reporter->folder = crash_folder_open(options->folder, error);
	if (reporter->folder < 0)
		return FALSE;
	struct stages *stages = reporter->stages =
		stages_begin(reporter->folder, options->folder, reporter->task->stem, error);
	if (!stages)
		return FALSE;
	read_process(reporter);

	stages_mark(stages, STAGE_STATE_WRITER);
	if (!write_state(reporter, error))
		return FALSE;
	stages_mark(stages, STAGE_STATE_WRITER_DONE);
	await_flight_recording(reporter);

	stages_mark(stages, STAGE_HOOK_WRITER);
	if (options->hook && !stages_save(stages, reporter->report, error))
		return FALSE;
	stages_mark(stages, STAGE_HOOK_INVOKE);
	if (options->hook)
		invoke_hook(reporter);

	stages_mark(stages, STAGE_CLEANUP);
	make_room(reporter, 0);
	stages_mark(stages, STAGE_DONE);
	/* A hook may have sent the report on and removed it. */
	if (access(reporter->path, F_OK) == 0 && !stages_save(stages, reporter->report, error))
		return FALSE;
	stages_remove_mark(stages);
	return TRUE;
}

void reporter_run(const struct report_task *task)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(faults) faults = faults_read(task->source, &error);
	if (!faults) {
		tell(task, error->message);
		_exit(EXIT_FAILURE);
	}
	if (task->agent_memory >= 0 && !task->held)
		crash_source_hold(task->source);
	g_autofree char *name = g_strconcat(task->stem, REPORT_ENDING, NULL);
	g_autofree char *path = g_build_filename(task->options->folder, name, NULL);
	struct reporter reporter = {
		.task = task,
		.start_time = clock_now(),
		.path = path,
		.faults = faults,
	};
	bool is_done = run_stages(&reporter, &error);
	if (!is_done && !reporter.stages)
		g_prefix_error(&error, "pid %d crashed: ", task->pid);
	if (!is_done)
		tell(task, error->message);
	if (!task->held)
		suspension_end(reporter.suspension, faults);
	/* Nothing more is freed: the parent learns of the death only once this tracer has gone. */
	_exit(is_done ? EXIT_SUCCESS : EXIT_FAILURE);
}
