/* A recording in a worker: the same as a standalone one, with the supervisor for its output. */
#include <errno.h>
#include <glib-unix.h>

#include "base/clock.h"
#include "collectors/agent/announce_socket.h"
#include "daemon/control/wire.h"
#include "daemon/recording/cgroup_hierarchy.h"
#include "daemon/recording/cgroup_names.h"
#include "daemon/recording/origins.h"
#include "daemon/recording/recording.h"
#include "daemon/recording/window.h"
#include "daemon/service/history/archive.h"
#include "daemon/service/worker/job_events.h"
#include "daemon/service/worker/worker.h"
#include "proto/hit_batch.h"
#include "stacks/symbols/kernel_printer.h"
#include "stacks/target/broker.h"
#include "stacks/target/image/crash_denylist.h"
#include "stacks/target/scope.h"

#define NAMING_PATIENCE_US (45 * G_USEC_PER_SEC)
#define CONTINUOUS_NAMING_PATIENCE_US (2 * G_USEC_PER_SEC)

/* One worker's part of a recording. */
typedef struct shift {
	struct recording_options options;
	struct origin_choice choice;
	char *cgroup;
	struct kernel_events *kernel_events;
	/* NULL for the default ones. */
	char *agent_events;
	struct stream_writer *stream;
	struct recording *recording;
	/* NULL unless crashes are reported. */
	struct window *window;
	GByteArray *bytes;
	/* NULL but for the continuous recording. */
	struct archive *archive;
	int told_failure;
	bool owes_header, is_over;
} shift;

static void shift_clear(struct shift *shift)
{
	g_clear_pointer(&shift->recording, recording_free);
	g_clear_pointer(&shift->options.opened, collector_free);
	g_clear_pointer(&shift->options.events, agent_collector_free);
	g_clear_pointer(&shift->options.origins, origins_free);
	g_clear_pointer(&shift->window, window_free);
	g_clear_pointer(&shift->archive, archive_free);
	g_clear_pointer(&shift->stream, stream_writer_free);
	g_clear_pointer(&shift->bytes, g_byte_array_unref);
	kernel_printer_free(shift->options.naming.kernel_printer);
	g_free((void *)shift->options.naming.symbol_folders);
	g_strfreev(shift->choice.units);
	g_free(shift->choice.cgroups);
	g_free(shift->choice.programs);
	g_free(shift->cgroup);
	g_clear_pointer(&shift->kernel_events, kernel_events_free);
	g_free(shift->agent_events);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(shift, shift_clear)

static enum report_kind classify(const Profd__V1__Packet *packet, uint64_t *count)
{
	*count = 0;
	switch (packet->kind_case) {
	case PROFD__V1__PACKET__KIND_HEADER:
		return REPORT_HEADER;
	case PROFD__V1__PACKET__KIND_END:
		return REPORT_END;
	case PROFD__V1__PACKET__KIND_SAMPLE_HITS:
		*count = stream_count_samples(packet->sample_hits);
		/* fall through */
	case PROFD__V1__PACKET__KIND_WAKES:
		return REPORT_SAMPLES;
	case PROFD__V1__PACKET__KIND_EVENTS:
		/* Later events cannot be read without the earlier ones. */
		if (packet->events->earlier)
			return REPORT_OTHER_PACKET;
		*count = packet->events->n_time_deltas;
		return REPORT_EVENTS;
	case PROFD__V1__PACKET__KIND_KERNEL_HITS:
		*count = hit_batch_length(packet->kernel_hits);
		return *count ? REPORT_HITS : REPORT_OTHER_PACKET;
	default:
		return REPORT_OTHER_PACKET;
	}
}

static void tell_loss(Profd__V1__LossUnit unit, uint64_t count)
{
	if (unit == PROFD__V1__LOSS_UNIT__LOSS_UNIT_KERNEL_HITS)
		unit = PROFD__V1__LOSS_UNIT__LOSS_UNIT_EVENTS;
	if (count && unit <= PROFD__V1__LOSS_UNIT__LOSS_UNIT_EVENTS)
		worker_report(unit == PROFD__V1__LOSS_UNIT__LOSS_UNIT_EVENTS ? REPORT_LOST_EVENTS
									     : REPORT_LOST_SAMPLES,
			      count, NULL, 0);
}

static void tell_of_disk(struct shift *shift)
{
	int failure = archive_failure(shift->archive);
	if (failure == shift->told_failure)
		return;
	shift->told_failure = failure;
	g_autofree char *text =
		g_strdup_printf("the history cannot be written: %s.\n"
				"Free some space, or lower history-size in profd.conf.",
				g_strerror(failure));
	worker_report(REPORT_PROBLEM, 0, text, failure ? strlen(text) : 0);
}

static void pass_on(struct shift *shift, const Profd__V1__Packet *packet)
{
	uint64_t count;
	enum report_kind kind = classify(packet, &count);
	g_byte_array_set_size(shift->bytes, 0);
	stream_append_packet(shift->bytes, packet);
	if (shift->window)
		window_add(shift->window, packet, clock_now());
	if (shift->archive) {
		tell_loss(PROFD__V1__LOSS_UNIT__LOSS_UNIT_SAMPLES,
			  archive_add(shift->archive, packet, shift->bytes,
				      kind == REPORT_SAMPLES ? count : 0));
		tell_of_disk(shift);
	}
	if (packet->kind_case == PROFD__V1__PACKET__KIND_LOSS)
		tell_loss(packet->loss->unit, packet->loss->count);
	worker_report(kind, count, shift->bytes->data, shift->bytes->len);
}

/* Hits go apart from the kernel's counts, so that a slow subscriber's totals still hold. */
static void take_packet(const Profd__V1__Packet *packet, void *shift)
{
	if (packet->kind_case != PROFD__V1__PACKET__KIND_KERNEL_HITS ||
	    !packet->kernel_hits->hits || !packet->kernel_hits->end_time) {
		pass_on(shift, packet);
		return;
	}
	Profd__V1__HitBatch hits = PROFD__V1__HIT_BATCH__INIT, reading = *packet->kernel_hits;
	hits.hits = g_steal_pointer(&reading.hits);
	pass_on(shift, STREAM_PACKET(KERNEL_HITS, kernel_hits, &hits));
	pass_on(shift, STREAM_PACKET(KERNEL_HITS, kernel_hits, &reading));
}

static void pay_header(struct shift *shift)
{
	if (shift->owes_header || (shift->archive && archive_wants_header(shift->archive)))
		shift->owes_header = !recording_begin_anew(shift->recording);
}

static gboolean on_order(int channel, GIOCondition condition, void *data)
{
	struct shift *shift = data;
	bool owes_flush = false;
	for (int order; !shift->is_over && (order = worker_take_order(0)) >= 0;) {
		shift->is_over = order == ORDER_STOP;
		shift->owes_header |= order == ORDER_BEGIN_ANEW;
		owes_flush |= order == ORDER_FLUSH;
	}
	if (owes_flush) {
		recording_flush(shift->recording);
		worker_report(REPORT_FLUSHED, 0, NULL, 0);
	}
	return G_SOURCE_CONTINUE;
}

static gboolean on_tick(void *data)
{
	struct shift *shift = data;
	recording_tick(shift->recording);
	pay_header(shift);
	return G_SOURCE_CONTINUE;
}

/* Root looks at this path, so it must lead nowhere but to a cgroup. */
static char *find_cgroup(const char *name, GError **error)
{
	g_autoptr(GError) failure = NULL;
	char *found = scope_find_mounted_cgroup(name, &failure);
	if (!found)
		g_set_error_literal(error, REFUSAL, REASON(NOT_FOUND), failure->message);
	return found;
}

static gboolean choose_origins(struct shift *shift, const Profd__V1__Start *start, GError **error)
{
	shift->choice = (struct origin_choice){ g_new0(char *, start->n_units + 1),
						message_list(start->cgroups, start->n_cgroups),
						message_list(start->programs, start->n_programs) };
	for (size_t i = 0; i < start->n_units; i++)
		shift->choice.units[i] = unit_name_complete(start->units[i]);
	struct cgroup_hierarchy hierarchy;
	g_autoptr(GError) failure = NULL;
	if (!cgroup_hierarchy_choose(&hierarchy, start->n_units, shift->choice.cgroups, &failure))
		return refuse_as(UNAVAILABLE, error, "%s", failure->message);
	shift->options.sampling.cgroup_hierarchy = hierarchy.id;
	shift->options.origins = origins_new(shift->choice, hierarchy.mount);
	g_free(hierarchy.mount);
	return TRUE;
}

static runtime_set find_runtimes(const Profd__V1__Start *start)
{
	g_autofree char **names =
		message_list(start->prepared_runtimes, start->n_prepared_runtimes);
	runtime_set set = 0;
	for (int i = 0; runtimes[i]; i++)
		set |= (runtime_set)g_strv_contains((const char *const *)names, runtimes[i]->name)
		       << i;
	return set;
}

static gboolean take_settings(struct shift *shift, const Profd__Worker__Job *job, GError **error)
{
	const Profd__V1__Start *start = job->start;
	if (*start->cgroup && !(shift->cgroup = find_cgroup(start->cgroup, error)))
		return FALSE;
	shift->kernel_events = job_events_resolve(start, &shift->agent_events, error);
	if (!shift->kernel_events)
		return FALSE;
	shift->options = (struct recording_options){
		.sampling = {
			.scope = { .kind = start->all ? SCOPE_ALL : shift->cgroup ? SCOPE_CGROUP : SCOPE_PROCESSES,
				   .pids = (const pid_t *)start->pids,
				   .pid_count = start->n_pids,
				   .starts_at_exec = start->starts_at_exec,
				   .cgroup = shift->cgroup,
				   .is_for_owner = job->is_for_owner,
				   .owner = job->owner },
			.mode = mode_of_name(start->mode),
			.frequency = start->frequency,
			.kernel_events = shift->kernel_events->count ? shift->kernel_events : NULL,
			.max_depth = start->max_depth ?: DEFAULT_MAX_DEPTH,
			.frame_pointers_only = start->frame_pointers_only,
			.keeps_registers = start->keep_registers,
			.reads_tasks = start->tasks,
			.tells_origins = start->label_origins,
			.is_history = job->keeping != NULL,
			.expected_engines = runtimes_engines(find_runtimes(start)),
		},
		.naming = {
			.symbol_folders = (const char *const *)message_list(start->symbol_folders, start->n_symbol_folders),
			.leave_out_inlined = start->no_inline,
			.wants_runtime_in_detail = start->runtime_in_detail,
		},
		.prepared_runtimes = find_runtimes(start),
		.leaves_runtimes_alone = start->leave_runtimes_alone || start->label_origins,
		.target = start->target,
	};
	return !start->label_origins || choose_origins(shift, start, error);
}

static pid_t start_reporter(const struct taken_crash *crash, const struct crash_options *options,
			    const struct naming_options *naming, GError **error)
{
	if (broker_report_crash(crash->pid, crash->stem, crash->socket))
		return 0;
	g_set_error(error, REFUSAL, REASON(FAILED),
		    "cannot start the crash reporter: %s.\nRaise the unit's TasksMax.",
		    g_strerror(errno));
	return -1;
}

/* The folder has no path that a worker may follow. */
static void watch_crashes(struct shift *shift)
{
	if (!worker_has(CRASHES_FD) || fchdir(CRASHES_FD) != 0)
		return;
	shift->options.crashes =
		(struct crash_options){ .folder = ".", .start_reporter = start_reporter };
	shift->options.window = shift->window = window_new(DEFAULT_FLIGHT_SPAN);
}

static gboolean open_events(struct shift *shift, const Profd__V1__Start *start, GError **error)
{
	watch_crashes(shift);
	struct event_options events = { .wants_crashes = shift->options.crashes.folder,
					.list = shift->agent_events,
					.allocation_interval = start->allocation_interval,
					.max_depth = start->max_depth ?: DEFAULT_MAX_DEPTH };
	shift->options.events = agent_collector_open(&events, error);
	if (shift->options.events && worker_has(SOCKET_FD))
		announce_socket_replace(agent_collector_socket(shift->options.events), SOCKET_FD);
	return shift->options.events != NULL;
}

static void on_crash(int signal)
{
	struct file_identity file = crash_denylist_last_file();
	ssize_t ignored G_GNUC_UNUSED = pwrite(JOB_FD, &file, sizeof(file), 0);
	raise(signal);
}

static void keep_history(struct shift *shift, const Profd__Worker__Keeping *keeping)
{
	static const int crashes[] = { SIGSEGV, SIGILL, SIGFPE, SIGABRT, SIGTRAP };
	for (size_t i = 0; i < G_N_ELEMENTS(crashes); i++)
		sigaction(crashes[i],
			  &(struct sigaction){ .sa_handler = on_crash, .sa_flags = SA_RESETHAND },
			  NULL);
	crash_denylist_set((const struct file_identity *)keeping->shunned_files.data,
			   keeping->shunned_files.len / sizeof(struct file_identity));
	signal(SIGXFSZ, SIG_IGN);
	shift->archive = archive_new(HISTORY_FD, keeping);
}

static void record(struct shift *shift, const char *collector)
{
	worker_report(REPORT_READY, 0, collector, strlen(collector));
	recording_begin(shift->recording);
	guint orders = g_unix_fd_add(CHANNEL_FD, G_IO_IN | G_IO_HUP, on_order, shift);
	guint ticks = g_timeout_add(RECORDING_TICK_MS, on_tick, shift);
	while (!shift->is_over) {
		/* A file that an earlier turn has read is not to blame for a crash in this one. */
		crash_denylist_leave_file();
		g_main_context_iteration(NULL, TRUE);
	}
	g_source_remove(orders);
	g_source_remove(ticks);
	recording_stop(shift->recording);
	recording_wait_for_names(shift->recording, shift->archive ? CONTINUOUS_NAMING_PATIENCE_US
								  : NAMING_PATIENCE_US);
	recording_end(shift->recording);
}

gboolean recording_job_run(const Profd__Worker__Job *job, GError **error)
{
	g_auto(shift) shift = { .bytes = g_byte_array_new() };
	if (!take_settings(&shift, job, error) ||
	    !(shift.options.opened = worker_open_collector(job, &shift.options.sampling,
							   &shift.options.naming, error)) ||
	    !job_events_plant(shift.kernel_events, job->start, error) ||
	    !open_events(&shift, job->start, error))
		return FALSE;
	if (job->keeping)
		keep_history(&shift, job->keeping);
	const char *collector = shift.options.opened->type->name;
	shift.stream = stream_writer_new(take_packet, &shift);
	g_autoptr(GError) failure = NULL;
	shift.recording = recording_open(&shift.options, shift.stream, &failure);
	shift.options.opened = NULL;
	if (!shift.recording)
		return refuse_as(FAILED, error, "%s", failure->message);
	record(&shift, collector);
	return TRUE;
}
