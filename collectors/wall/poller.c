/* Keeps what each thread's schedstat said at its last poll, and polls those where it has moved.
 */
#include "collectors/wall/poller.h"

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/failure.h"
#include "collectors/wall/still_thread.h"
#include "collectors/wall/wait_objects.h"
#include "stacks/target/image/safe_open.h"

/* A file that is kept open is read in a third of the time. They get this share of the limit. */
#define KEPT_FILES_SHARE 4
#define SPARED_DESCRIPTORS 256
#define MOST_TRIES 3
/* So that no ring fills up during a long round. */
#define DRAIN_INTERVAL MILLISECOND
/* CPUs count as crowded where threads wait this long for one while they run for a second. */
#define CROWDED_WAIT (250 * MILLISECOND)

struct watch {
	struct poller *poller;
	struct thread *thread;
	int kept_file;
	struct thread_schedule schedule;
	uint64_t start_time, round;
	bool stands_in_accounting;
};

struct poller {
	struct capture *capture;
	struct poller_hooks hooks;
	struct wait_objects *waits;
	/* Of struct watch, by thread. */
	GHashTable *watches;
	/* This round's, as struct watch; and those of the last search, as struct thread. */
	GPtrArray *changed, *last_found;
	uint64_t round, search_time, drain_time;
	rlim_t spare_files;
	/* Of all threads, since their running time last reached a second. */
	struct thread_clocks recent;
	bool was_refused, was_crowded;
};

gboolean poller_check(GError **error)
{
	if (access("/proc/self/schedstat", R_OK) == 0)
		return TRUE;
	return collector_fail(error, "this kernel has no /proc/PID/schedstat.\n"
				     "Use a kernel built with CONFIG_SCHED_INFO.");
}

static void watch_free(void *data)
{
	struct watch *watch = data;
	if (watch->kept_file >= 0) {
		close(watch->kept_file);
		watch->poller->spare_files++;
	}
	thread_unref(watch->thread);
	g_free(watch);
}

struct poller *poller_new(struct capture *capture, const struct poller_hooks *hooks)
{
	struct rlimit files;
	getrlimit(RLIMIT_NOFILE, &files);
	struct poller *poller = g_new(struct poller, 1);
	*poller = (struct poller){
		.capture = capture,
		.hooks = hooks ? *hooks : (struct poller_hooks){ 0 },
		.waits = wait_objects_new(capture->processes),
		.watches = g_hash_table_new_full(NULL, NULL, NULL, watch_free),
		.changed = g_ptr_array_new(),
		.last_found = g_ptr_array_new(),
		.round = 1,
		.spare_files = files.rlim_cur / KEPT_FILES_SHARE,
	};
	return poller;
}

void poller_free(struct poller *poller)
{
	wait_objects_free(poller->waits);
	g_ptr_array_unref(poller->changed);
	g_ptr_array_unref(poller->last_found);
	g_hash_table_unref(poller->watches);
	g_free(poller);
}

static bool read_schedule(struct watch *watch, struct thread_schedule *schedule)
{
	if (watch->kept_file >= 0)
		return thread_schedule_read(watch->kept_file, schedule);
	int file = thread_schedule_open(watch->thread);
	if (file < 0)
		return false;
	bool is_there = thread_schedule_read(file, schedule);
	if (watch->poller->spare_files && may_keep_descriptor(file, SPARED_DESCRIPTORS)) {
		watch->poller->spare_files--;
		watch->kept_file = file;
	} else {
		close(file);
	}
	return is_there;
}

/* After a failed reading. Where profd only lacked a descriptor, the next round tries again. */
static void report_exit(struct watch *watch)
{
	const struct thread *thread = watch->thread;
	if (errno == EMFILE || errno == ENFILE)
		watch->stands_in_accounting = false;
	else if (!thread->exit_time)
		process_table_exit(watch->poller->capture->processes, thread->process->pid,
				   thread->tid,
				   time_accounting_round_time(watch->poller->capture->accounting));
}

/* A thread that was about to sleep may have stayed on its CPU, and then only its clock moves. */
static bool has_run(const struct thread_schedule *before, const struct thread_schedule *now)
{
	return memcmp(before, now, sizeof(*now)) != 0;
}

/* procfs does not tell where a thread is that waits for a CPU. */
static void note_crowding(struct poller *poller)
{
	if (poller->hooks.is_running)
		capture_note(
			poller->capture,
			"shares are uncertain: threads often waited for a CPU, and ptrace finds "
			"them where they were preempted, which favours system calls.\n"
			"Run with sudo, or on a less busy machine.");
	else
		capture_note(
			poller->capture,
			"the stacks of runnable time are estimates: threads often waited for a "
			"CPU, and that time goes to the code that then ran.\n"
			"Run with sudo to see where they waited.");
}

static void watch_for_crowding(struct poller *poller, struct thread_clocks before,
			       struct thread_clocks now)
{
	/* A first reading holds the thread's whole past. */
	if (poller->was_crowded || !before.run || now.run < before.run)
		return;
	poller->recent.run += now.run - before.run;
	poller->recent.wait += now.wait - before.wait;
	if (poller->recent.run < SECOND)
		return;
	poller->was_crowded = poller->recent.wait >= CROWDED_WAIT;
	poller->recent = (struct thread_clocks){ 0 };
	if (poller->was_crowded)
		note_crowding(poller);
}

static void check_thread(struct poller *poller, struct thread *thread)
{
	struct watch *watch = g_hash_table_lookup(poller->watches, thread);
	if (!watch) {
		watch = g_new(struct watch, 1);
		*watch = (struct watch){ .poller = poller,
					 .thread = thread_ref(thread),
					 .kept_file = -1 };
		g_hash_table_insert(poller->watches, thread, watch);
	}
	if (watch->round == poller->round)
		return;
	watch->round = poller->round;

	struct thread_schedule schedule;
	if (!read_schedule(watch, &schedule)) {
		report_exit(watch);
	} else if (!watch->stands_in_accounting || has_run(&watch->schedule, &schedule)) {
		watch_for_crowding(poller, watch->schedule.clocks, schedule.clocks);
		watch->schedule = schedule;
		g_ptr_array_add(poller->changed, watch);
		g_ptr_array_add(poller->last_found, thread);
	}
}

const GPtrArray *poller_find_changes(struct poller *poller)
{
	g_ptr_array_set_size(poller->last_found, 0);
	g_autoptr(GPtrArray) processes = process_table_list(poller->capture->processes);
	for (guint i = 0; i < processes->len; i++) {
		const struct process *process = processes->pdata[i];
		GHashTableIter threads;
		g_hash_table_iter_init(&threads, process->threads);
		for (struct thread *thread;
		     g_hash_table_iter_next(&threads, NULL, (void **)&thread);)
			if (!thread->exit_time)
				check_thread(poller, thread);
	}
	poller->search_time = clock_now();
	return poller->last_found;
}

static void give_up_on_stack(struct poller *poller, struct sample *sample)
{
	sample->stack = stack_new(NULL, 0, WALK_UNREADABLE);
	if (!poller->was_refused)
		capture_note(poller->capture,
			     "profd may not read the waiting threads of pid %d, so they have no "
			     "stacks.\n"
			     "Run with sudo, or start the program with `profd record`.",
			     sample->thread->process->pid);
	poller->was_refused = true;
}

/* A waiting thread set its labels before the search, so one drain after that serves them all. */
static void learn_labels(struct poller *poller)
{
	if (poller->drain_time > poller->search_time &&
	    clock_now() - poller->drain_time < DRAIN_INTERVAL)
		return;
	capture_drain(poller->capture);
	poller->drain_time = clock_now();
}

/* False where the thread has run meanwhile, so that its stack may be torn. */
static bool read_waiting(struct watch *watch, struct sample *sample)
{
	struct poller *poller = watch->poller;
	enum blocked_reading reading = still_thread_read_blocked(sample);
	if (reading == BLOCKED_REFUSED) {
		give_up_on_stack(poller, sample);
		return true;
	}
	if (reading != BLOCKED_READ)
		return false;
	learn_labels(poller);
	sample->labels = watch->thread->labels;
	/* The code on a waiting thread's stack cannot have changed since the search saw it wait. */
	struct process *process = watch->thread->process;
	if (poller->capture->has_process_records ? process->is_in_doubt
						 : process->read_time < poller->search_time)
		process_read_mappings(process);
	still_thread_unwind(poller->capture, sample);
	sample->wait_object = wait_objects_read(poller->waits, sample);

	struct thread_schedule before = watch->schedule;
	if (read_schedule(watch, &watch->schedule) && !has_run(&before, &watch->schedule))
		return true;
	g_clear_pointer(&sample->stack, stack_unref);
	return false;
}

static bool read_status(struct watch *watch, struct task_status *status)
{
	struct thread *thread = watch->thread;
	bool is_there = procfs_status(thread->process->pid, thread->tid, status) &&
			status->state != 'Z' && status->state != 'X' &&
			(!watch->start_time || watch->start_time == status->start_time);
	if (!is_there) {
		report_exit(watch);
		return false;
	}
	watch->start_time = status->start_time;
	const struct poller_hooks *hooks = &watch->poller->hooks;
	return (!hooks->saw || hooks->saw(hooks->data, thread, status)) &&
	       !thread->process->is_before_command;
}

static void poll_thread(struct poller *poller, struct watch *watch)
{
	struct capture *capture = poller->capture;
	struct sample sample;
	for (int tries = 1;; tries++) {
		struct task_status status;
		if (watch->thread->exit_time || !read_status(watch, &status))
			return;
		sample = sample_of(watch->thread, 0);
		sample.state = thread_state_of(status.state);
		if (sample.state == THREAD_RUNNING || capture->options->mode != SAMPLE_WALL_TIME ||
		    read_waiting(watch, &sample))
			break;
		poller->search_time = clock_now();
		if (tries == MOST_TRIES) {
			/* It wakes too often to be read. Its clocks still count at the next poll.
			 */
			watch->stands_in_accounting = false;
			return;
		}
	}
	watch->stands_in_accounting = sample.state != THREAD_RUNNING;
	time_accounting_poll(capture->accounting, &sample, watch->schedule.clocks);
	g_clear_pointer(&sample.stack, stack_unref);
	if (sample.state == THREAD_RUNNING && poller->hooks.is_running)
		poller->hooks.is_running(poller->hooks.data, watch->thread);
}

static gboolean has_exited(void *thread, void *watch, void *unused)
{
	return ((struct thread *)thread)->exit_time != 0;
}

void poller_poll_changes(struct poller *poller)
{
	for (guint i = 0; i < poller->changed->len; i++)
		poll_thread(poller, poller->changed->pdata[i]);
	g_ptr_array_set_size(poller->changed, 0);
	g_hash_table_foreach_remove(poller->watches, has_exited, NULL);
	wait_objects_tick(poller->waits);
	poller->round++;
}
