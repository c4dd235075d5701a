/* A visit goes to a thread of the pool and comes back through a queue; it has one owner at a time.
 */
#include "stacks/runtimes/dotnet/sessions.h"

#include "agent/abi/coreclr.h"
#include "base/clock.h"
#include "base/failure.h"
#include "stacks/runtimes/dotnet/listing.h"
#include "stacks/runtimes/dotnet/profiler.h"
#include "stacks/runtimes/jit/store.h"

#define THREAD_COUNT 4
#define LOOK_INTERVAL_MS 50
/* While a command that is expected to run .NET starts. It may be over within a tick. */
#define COMMAND_LOOK_INTERVAL_MS 5
#define COMMAND_PATIENCE (2 * SECOND)
#define ENDING_PATIENCE (3 * SECOND)
#define OPENING_PATIENCE (3 * SECOND)
#define START_UP_PATIENCE (5 * SECOND)
#define START_UP_PAUSE_US 5000

struct visit {
	pid_t pid;
	/* NULL until the first thread has opened it. */
	struct dotnet_process *target;
	struct dotnet_listing *listing;
	GError *names_error, *events_error;

	/* The rest is the main thread's alone. */
	bool is_away, has_names, has_ended_early;
	/* A reference; NULL until the capture knows it. */
	struct process *process;
	/* 0 until the capture forgets the process. */
	uint64_t forgotten_time;
};

struct dotnet_visits {
	char *profiler;
	bool is_of_command, has_told_short_life;
	_Atomic bool is_ending;
	GThreadPool *pool;
	GAsyncQueue *returned;
	/* Of struct visit. */
	GPtrArray *visits;

	struct capture *capture;
	struct process_watcher watcher;
	/* The processes that are not known as .NET's, each with its count of mappings. */
	GHashTable *others;
	guint timer, command_timer;
	pid_t command;
	uint64_t command_deadline;
};

static gboolean wait_for_start_up(const struct dotnet_visits *visits,
				  const struct dotnet_process *target, GError **error)
{
	uint64_t deadline = clock_now() + START_UP_PATIENCE;
	while (!dotnet_process_has_started(target)) {
		if (visits->is_ending || clock_now() > deadline || !dotnet_process_lives(target))
			return collector_fail(error, "its runtime has not finished starting, or is "
						     "older than .NET 8.\nAttach once it runs.");
		g_usleep(START_UP_PAUSE_US);
	}
	return TRUE;
}

/* A command's own processes load it as they start, unless one has cleared its environment. */
static bool needs_profiler(const struct dotnet_visits *visits, pid_t pid)
{
	g_autofree char *loaded =
		visits->is_of_command ? dotnet_mapped_path(pid, CORECLR_LIBRARY) : NULL;
	return visits->profiler && !loaded;
}

static void pay_visit(void *data, void *all)
{
	struct visit *visit = data;
	struct dotnet_visits *visits = all;
	GError **error = &visit->names_error;
	visit->target = dotnet_process_open(visit->pid, error);
	if (!visit->target || !wait_for_start_up(visits, visit->target, error)) {
		visit->events_error = visits->profiler ? g_error_copy(*error) : NULL;
	} else if (!visits->is_ending) {
		visit->listing = dotnet_listing_open(visit->target, true, error);
		if (needs_profiler(visits, visit->pid))
			dotnet_profiler_attach(visit->target, visits->profiler,
					       &visit->events_error);
	}
	g_async_queue_push(visits->returned, visit);
}

static void visit_free(void *data)
{
	struct visit *visit = data;
	g_clear_pointer(&visit->listing, dotnet_listing_free);
	g_clear_pointer(&visit->target, dotnet_process_free);
	g_clear_pointer(&visit->process, process_unref);
	g_clear_error(&visit->names_error);
	g_clear_error(&visit->events_error);
	g_free(visit);
}

static struct visit *add_visit(struct dotnet_visits *visits, pid_t pid)
{
	struct visit *visit = g_new(struct visit, 1);
	*visit = (struct visit){ .pid = pid, .is_away = true };
	g_ptr_array_add(visits->visits, visit);
	g_thread_pool_push(visits->pool, visit, NULL);
	return visit;
}

static void tell_of_short_life(struct dotnet_visits *visits, const struct process *process)
{
	if (visits->has_told_short_life || !process->jit || !process->jit->unnamed_frames ||
	    process->jit->files.rundown)
		return;
	visits->has_told_short_life = true;
	capture_note(visits->capture,
		     ".NET in pid %d ended before it could be asked for names, and so may others "
		     "that ran for under 0.2 s.\n"
		     "Have it run for longer, or set DOTNET_PerfMapEnabled=2 for it.",
		     process->pid);
}

/* That a process exits in the middle of a visit is no failure of its socket. */
static void tell(struct dotnet_visits *visits, struct visit *visit, const char *what,
		 GError **error)
{
	if (!visit->forgotten_time &&
	    (visit->target ? dotnet_process_lives(visit->target) : procfs_live_thread(visit->pid)))
		capture_note(visits->capture, ".NET in pid %d %s: %s", visit->pid, what,
			     (*error)->message);
	else
		visit->has_ended_early = !visit->listing;
	g_clear_error(error);
}

static void take_results(struct dotnet_visits *visits, struct visit *visit)
{
	if (visit->is_away || !visit->process)
		return;
	struct jit_store *store = visits->capture->jit;
	if (visit->names_error) {
		jit_store_open(store, visit->process)->has_refused_names = true;
		tell(visits, visit, "gives no names", &visit->names_error);
	}
	if (visit->events_error)
		tell(visits, visit, "gives no events", &visit->events_error);
	/* Its samples may come only after its failure. */
	if (visit->has_ended_early)
		tell_of_short_life(visits, visit->process);
	if (visit->listing && !visit->has_names)
		dotnet_listing_give(visit->listing, jit_store_open(store, visit->process));
	visit->has_names = true;
}

/* Reads the last names, if they have come by @deadline. */
static bool take_last_names(struct visit *visit, uint64_t deadline)
{
	return !visit->listing ||
	       dotnet_listing_finish(visit->listing, deadline,
				     visit->process ? visit->process->jit : NULL);
}

/* A copy that is on its way to an exec has no runtime of its own. */
static bool is_dotnet(const struct process *process)
{
	if (process->is_forked)
		return false;
	for (guint i = 0; i < process->space.mappings->len; i++)
		if (dotnet_is_marked_by(
			    g_array_index(process->space.mappings, struct mapping, i).file.path))
			return true;
	return false;
}

static struct visit *find_visit(const struct dotnet_visits *visits, pid_t pid)
{
	for (guint i = 0; i < visits->visits->len; i++) {
		struct visit *visit = visits->visits->pdata[i];
		if (visit->pid == pid && !visit->forgotten_time)
			return visit;
	}
	return NULL;
}

static void welcome(struct dotnet_visits *visits, struct process *process)
{
	struct visit *visit = find_visit(visits, process->pid) ?: add_visit(visits, process->pid);
	visit->process = process_ref(process);
	take_results(visits, visit);
}

static gboolean welcome_if_dotnet(void *key, void *mapping_count, void *visits)
{
	struct process *process = key;
	guint *count = mapping_count;
	if (process->has_ended || *count == process->space.mappings->len)
		return FALSE;
	*count = process->space.mappings->len;
	if (!is_dotnet(process))
		return FALSE;
	welcome(visits, process);
	return TRUE;
}

static gboolean look_around(void *data)
{
	struct dotnet_visits *visits = data;
	for (struct visit *visit; (visit = g_async_queue_try_pop(visits->returned));)
		visit->is_away = false;
	uint64_t now = clock_now();
	for (guint i = visits->visits->len; i-- > 0;) {
		struct visit *visit = visits->visits->pdata[i];
		take_results(visits, visit);
		if (visit->forgotten_time && !visit->is_away &&
		    (take_last_names(visit, 0) || now > visit->forgotten_time + ENDING_PATIENCE))
			g_ptr_array_remove_index_fast(visits->visits, i);
	}
	g_hash_table_foreach_remove(visits->others, welcome_if_dotnet, visits);
	return G_SOURCE_CONTINUE;
}

static gboolean look_at_command(void *data)
{
	struct dotnet_visits *visits = data;
	if (!find_visit(visits, visits->command) && clock_now() < visits->command_deadline) {
		if (!dotnet_runs_in(visits->command))
			return G_SOURCE_CONTINUE;
		add_visit(visits, visits->command);
	}
	visits->command_timer = 0;
	return G_SOURCE_REMOVE;
}

static void on_found(void *data, struct process *process)
{
	g_hash_table_insert(((struct dotnet_visits *)data)->others, process, g_new0(guint, 1));
}

static void on_forgotten(void *data, struct process *process)
{
	struct dotnet_visits *visits = data;
	if (g_hash_table_remove(visits->others, process) && !is_dotnet(process))
		return;
	struct visit *visit = find_visit(visits, process->pid);
	if (!visit) {
		tell_of_short_life(visits, process);
		return;
	}
	visit->process = visit->process ?: process_ref(process);
	visit->forgotten_time = clock_now();
}

static void wait_for_returns(struct dotnet_visits *visits)
{
	uint64_t deadline = clock_now() + OPENING_PATIENCE;
	guint away = 0;
	for (guint i = 0; i < visits->visits->len; i++)
		away += ((struct visit *)visits->visits->pdata[i])->is_away;
	while (away--) {
		uint64_t now = clock_now();
		struct visit *visit = g_async_queue_timeout_pop(
			visits->returned, now < deadline ? (deadline - now) / MICROSECOND : 0);
		if (visit)
			visit->is_away = false;
	}
}

struct dotnet_visits *dotnet_visits_open(const struct scope *scope, const char *profiler,
					 GError **error)
{
	g_autoptr(dotnet_visits) visits = g_new0(struct dotnet_visits, 1);
	visits->profiler = g_strdup(profiler);
	visits->is_of_command = scope->starts_at_exec;
	visits->pool = g_thread_pool_new(pay_visit, visits, THREAD_COUNT, FALSE, NULL);
	visits->returned = g_async_queue_new();
	visits->visits = g_ptr_array_new_with_free_func(visit_free);
	visits->others = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	if (scope->kind != SCOPE_PROCESSES || scope->starts_at_exec)
		return g_steal_pointer(&visits);

	for (unsigned i = 0; i < scope->pid_count; i++)
		if (dotnet_runs_in(scope->pids[i]))
			add_visit(visits, scope->pids[i]);
	wait_for_returns(visits);
	struct visit *only = scope->pid_count == visits->visits->len && scope->pid_count == 1
				     ? visits->visits->pdata[0]
				     : NULL;
	if (!only || only->is_away || !only->events_error)
		return g_steal_pointer(&visits);
	g_propagate_prefixed_error(error, g_steal_pointer(&only->events_error),
				   ".NET gives no events: ");
	return NULL;
}

void dotnet_visits_start(struct dotnet_visits *visits, struct capture *capture)
{
	visits->capture = capture;
	capture->jit->asks_dotnet = true;
	visits->watcher = (struct process_watcher){ on_found, on_forgotten, visits };
	process_table_watch(capture->processes, &visits->watcher);
	visits->timer = g_timeout_add(LOOK_INTERVAL_MS, look_around, visits);
	look_around(visits);
}

void dotnet_visits_expect(struct dotnet_visits *visits, pid_t command)
{
	visits->command = command;
	visits->command_deadline = clock_now() + COMMAND_PATIENCE;
	visits->command_timer = g_timeout_add(COMMAND_LOOK_INTERVAL_MS, look_at_command, visits);
}

void dotnet_visits_finish(struct dotnet_visits *visits)
{
	look_around(visits);
	wait_for_returns(visits);
	for (guint i = 0; i < visits->visits->len; i++) {
		struct visit *visit = visits->visits->pdata[i];
		take_results(visits, visit);
		if (visit->is_away)
			capture_note(visits->capture,
				     ".NET in pid %d had not listed its methods when the recording "
				     "ended.\nRecord for longer.",
				     visit->pid);
		else if (visit->listing)
			dotnet_listing_end(visit->listing);
	}
	GHashTableIter each;
	g_hash_table_iter_init(&each, visits->others);
	for (void *process; g_hash_table_iter_next(&each, &process, NULL);)
		if (is_dotnet(process))
			tell_of_short_life(visits, process);
	uint64_t deadline = clock_now() + ENDING_PATIENCE;
	for (guint i = 0; i < visits->visits->len; i++)
		if (!((struct visit *)visits->visits->pdata[i])->is_away)
			take_last_names(visits->visits->pdata[i], deadline);
}

void dotnet_visits_free(struct dotnet_visits *visits)
{
	g_clear_handle_id(&visits->timer, g_source_remove);
	g_clear_handle_id(&visits->command_timer, g_source_remove);
	if (visits->capture)
		process_table_unwatch(visits->capture->processes, &visits->watcher);
	visits->is_ending = true;
	g_thread_pool_free(visits->pool, TRUE, TRUE);
	g_ptr_array_unref(visits->visits);
	g_hash_table_unref(visits->others);
	g_async_queue_unref(visits->returned);
	g_free(visits->profiler);
	g_free(visits);
}
