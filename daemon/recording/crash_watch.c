/* Follows each reporter through a socket: shutting it says that the last seconds are saved, and its
 * other end closes when the reporter exits. */
#include "daemon/recording/crash_watch.h"

#include <glib-unix.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/descriptor.h"
#include "collectors/agent/crash_offer.h"
#include "daemon/crash/crash_folder.h"
#include "daemon/crash/faults.h"
#include "daemon/crash/reporter_process.h"
#include "daemon/recording/window_saver.h"
#include "daemon/snapshot/signal_names.h"

/* Further crashes wait their turn, for as long as their agents do. */
#define MOST_REPORTERS_FOR_EACH_USER 4
#define MOST_REPORTERS 16
#define WAITING_CHECK_MS 250

struct crash_watch {
	struct recording *recording;
	const struct recording_options *options;
	struct capture *capture;
	/* Of struct job. */
	GQueue jobs;
	/* From a pid to its struct waiting_crash. */
	GHashTable *waiting;
	guint waiting_timer;
};

struct waiting_crash {
	char *stem;
	uid_t user;
	uint64_t since;
};

struct job {
	struct crash_watch *watch;
	char *stem;
	uid_t user;
	int memory, socket;
	/* 0 where it is another process's child. */
	pid_t reporter;
	guint idle, exit_watch;
	struct window_saver *saver;
};

static void on_saved(void *data, const GError *error)
{
	struct job *job = data;
	if (error)
		capture_note(job->watch->capture, "%s", error->message);
	shutdown(job->socket, SHUT_WR);
}

static gboolean save_window(void *data)
{
	struct job *job = data;
	const struct recording_options *options = job->watch->options;
	g_autofree char *path =
		g_strconcat(options->crashes.folder, "/", job->stem, FLIGHT_ENDING, NULL);
	job->saver = window_saver_new(job->watch->recording, options->window, path,
				      format_choose(NULL, path, NULL, NULL), on_saved, job);
	job->idle = 0;
	return G_SOURCE_REMOVE;
}

/* A reporter that was killed has not released the process. */
static void job_free(void *data)
{
	struct job *job = data;
	g_clear_handle_id(&job->idle, g_source_remove);
	g_clear_handle_id(&job->exit_watch, g_source_remove);
	crash_source_release(
		(struct crash_source){ job->memory, offsetof(struct abi_control, crash) });
	close(job->memory);
	g_clear_pointer(&job->saver, window_saver_free);
	close(job->socket);
	g_free(job->stem);
	g_free(job);
}

static void end_job(struct job *job)
{
	int status;
	if (job->reporter > 0 && waitpid(job->reporter, &status, 0) > 0 && WIFSIGNALED(status)) {
		g_autofree char *name = signal_name(WTERMSIG(status));
		capture_note(job->watch->capture,
			     "the report %s was cut short by %s.\n`profd crashes` names its stage.",
			     job->stem, name);
	}
	g_queue_remove(&job->watch->jobs, job);
	job_free(job);
}

static gboolean on_reporter_exit(int descriptor, GIOCondition condition, void *job)
{
	end_job(job);
	return G_SOURCE_CONTINUE;
}

static void mark_missed(const struct crash_watch *watch, const char *stem)
{
	auto_close int folder = crash_folder_open(watch->options->crashes.folder, NULL);
	if (folder >= 0)
		crash_folder_mark_missed(folder, stem);
}

static void start_job(struct crash_watch *watch, struct job *job, pid_t pid, int reporters_end)
{
	const struct recording_options *options = watch->options;
	const struct crash_options *crashes = &options->crashes;
	struct taken_crash crash = { pid, job->stem, job->memory, reporters_end };
	g_autoptr(GError) error = NULL;
	job->reporter = (crashes->start_reporter ?: reporter_process_start)(
		&crash, crashes, &options->naming, &error);
	if (error) {
		capture_note(watch->capture, "pid %d crashed: %s", pid, error->message);
		mark_missed(watch, job->stem);
	}
	job->exit_watch = g_unix_fd_add(job->socket, G_IO_IN | G_IO_HUP, on_reporter_exit, job);
	/* A recording holds paths, arguments and the program's own texts. */
	if (options->window && !crashes->is_private && !error)
		job->idle = g_idle_add_full(G_PRIORITY_DEFAULT, save_window, job, NULL);
	else
		shutdown(job->socket, SHUT_WR);
}

static void waiting_crash_free(void *data)
{
	g_free(((struct waiting_crash *)data)->stem);
	g_free(data);
}

static gboolean count_if_missed(void *key, void *value, void *data)
{
	const struct crash_watch *watch = data;
	const struct waiting_crash *crash = value;
	pid_t pid = GPOINTER_TO_INT(key);
	if (procfs_live_thread(pid) && clock_now() - crash->since < ABI_CRASH_WAIT_SECONDS * SECOND)
		return FALSE;
	capture_note(watch->capture, "some crashes have no report: too many came at once.\n"
				     "`profd crashes` lists them as cut short.");
	mark_missed(watch, crash->stem);
	return TRUE;
}

static gboolean on_waiting_timer(void *data)
{
	struct crash_watch *watch = data;
	g_hash_table_foreach_remove(watch->waiting, count_if_missed, watch);
	if (!g_hash_table_size(watch->waiting))
		g_clear_handle_id(&watch->waiting_timer, g_source_remove);
	return G_SOURCE_CONTINUE;
}

static const struct waiting_crash *enter_waiting(struct crash_watch *watch, pid_t pid)
{
	struct waiting_crash *crash = g_hash_table_lookup(watch->waiting, GINT_TO_POINTER(pid));
	if (crash)
		return crash;
	crash = g_new(struct waiting_crash, 1);
	*crash = (struct waiting_crash){ crash_stem_new(pid),
					 (uid_t)procfs_status_number(pid, "Uid", 10), clock_now() };
	g_hash_table_insert(watch->waiting, GINT_TO_POINTER(pid), crash);
	if (!watch->waiting_timer)
		watch->waiting_timer = g_timeout_add(WAITING_CHECK_MS, on_waiting_timer, watch);
	return crash;
}

static bool has_room_for(const struct crash_watch *watch, uid_t user)
{
	unsigned count = 0;
	for (const GList *each = watch->jobs.head; each; each = each->next)
		count += ((const struct job *)each->data)->user == user;
	return count < MOST_REPORTERS_FOR_EACH_USER && watch->jobs.length < MOST_REPORTERS;
}

static void on_offer(void *data, pid_t pid, struct listener *listener)
{
	struct crash_watch *watch = data;
	const struct waiting_crash *crash = enter_waiting(watch, pid);
	int ends[2];
	if (!has_room_for(watch, crash->user) ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return;
	int memory = crash_offer_take(listener);
	if (memory >= 0) {
		struct job *job = g_new(struct job, 1);
		*job = (struct job){ .watch = watch,
				     .stem = g_strdup(crash->stem),
				     .user = crash->user,
				     .memory = memory,
				     .socket = ends[0] };
		g_hash_table_remove(watch->waiting, GINT_TO_POINTER(pid));
		g_queue_push_tail(&watch->jobs, job);
		start_job(watch, job, pid, ends[1]);
	} else {
		close(ends[0]);
	}
	close(ends[1]);
}

struct crash_watch *crash_watch_new(struct recording *recording,
				    const struct recording_options *options,
				    struct capture *capture)
{
	struct crash_watch *watch = g_new(struct crash_watch, 1);
	*watch = (struct crash_watch){
		.recording = recording,
		.options = options,
		.capture = capture,
		.waiting = g_hash_table_new_full(NULL, NULL, NULL, waiting_crash_free),
	};
	agent_collector_watch_crashes(options->events, on_offer, watch);
	return watch;
}

void crash_watch_free(struct crash_watch *watch)
{
	agent_collector_watch_crashes(watch->options->events, NULL, NULL);
	for (const GList *each = watch->jobs.head; each; each = each->next) {
		struct job *job = each->data;
		if (job->idle) {
			g_source_remove(job->idle);
			save_window(job);
		}
		g_clear_pointer(&job->saver, window_saver_free);
	}
	uint64_t deadline = clock_now() + ABI_CRASH_WAIT_SECONDS * SECOND;
	for (struct job *job; (job = g_queue_peek_head(&watch->jobs));) {
		struct timespec left = clock_timespec(deadline - MIN(clock_now(), deadline));
		if (ppoll(&(struct pollfd){ .fd = job->socket, .events = POLLIN }, 1, &left,
			  NULL) <= 0 &&
		    job->reporter > 0)
			kill(job->reporter, SIGKILL);
		end_job(job);
	}
	g_hash_table_foreach_remove(watch->waiting, count_if_missed, watch);
	if (g_hash_table_size(watch->waiting))
		capture_note(watch->capture,
			     "the recording ended while crashes waited for a report.");
	g_clear_handle_id(&watch->waiting_timer, g_source_remove);
	g_hash_table_unref(watch->waiting);
	g_free(watch);
}
