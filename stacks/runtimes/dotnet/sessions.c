/* A session goes to a thread of the pool and comes back through a queue; it has one owner at a
 * time. */
#include "stacks/runtimes/dotnet/sessions.h"

#include "agent/abi/coreclr.h"
#include "base/clock.h"
#include "base/failure.h"
#include "stacks/runtimes/dotnet/listing.h"
#include "stacks/runtimes/dotnet/profiler.h"

#define THREAD_COUNT 4
#define SEARCH_INTERVAL_MS 50
/* While a command that is expected to run .NET starts. It may be over within a tick. */
#define COMMAND_SEARCH_INTERVAL_MS 5
#define COMMAND_PATIENCE (2 * SECOND)
#define ENDING_PATIENCE (3 * SECOND)
#define OPENING_PATIENCE (3 * SECOND)
#define START_UP_PATIENCE (5 * SECOND)
#define START_UP_PAUSE_US 5000

struct session {
	pid_t pid;
	/* NULL until the first thread has opened it. */
	struct dotnet_process *target;
	struct dotnet_listing *listing;
	GError *names_error, *events_error;

	/* The rest is the main thread's alone. */
	bool is_away, has_names, has_ended_early;
	/* A reference; NULL until the process table knows it. */
	struct process *process;
	/* 0 until the process table forgets the process. */
	uint64_t forgotten_time;
};

struct dotnet_sessions {
	char *profiler;
	bool is_of_command, has_told_short_life;
	_Atomic bool is_ending;
	GThreadPool *pool;
	GAsyncQueue *returned;
	/* Of struct session. */
	GPtrArray *sessions;

	struct jit_store *store;
	struct process_watcher watcher;
	/* The processes that are not known as .NET's, each with its count of mappings. */
	GHashTable *others;
	guint timer, command_timer;
	/* 0 unless it is likely to become .NET, and so is asked as soon as it has. */
	pid_t command;
	uint64_t command_deadline;
};

static gboolean wait_for_start_up(const struct dotnet_sessions *sessions,
				  const struct dotnet_process *target, GError **error)
{
	uint64_t deadline = clock_now() + START_UP_PATIENCE;
	while (!dotnet_process_has_started(target)) {
		if (sessions->is_ending || clock_now() > deadline || !dotnet_process_lives(target))
			return collector_fail(error, "its runtime has not finished starting, or is "
						     "older than .NET 8.\nAttach once it runs.");
		g_usleep(START_UP_PAUSE_US);
	}
	return TRUE;
}

/* A command's own processes load it as they start, unless one has cleared its environment. */
static bool needs_profiler(const struct dotnet_sessions *sessions, pid_t pid)
{
	g_autofree char *loaded =
		sessions->is_of_command ? dotnet_mapped_path(pid, CORECLR_LIBRARY) : NULL;
	return sessions->profiler && !loaded;
}

static void open_session(void *data, void *all)
{
	struct session *session = data;
	struct dotnet_sessions *sessions = all;
	GError **error = &session->names_error;
	session->target = dotnet_process_open(session->pid, error);
	if (!session->target || !wait_for_start_up(sessions, session->target, error)) {
		session->events_error = sessions->profiler ? g_error_copy(*error) : NULL;
	} else if (!sessions->is_ending) {
		session->listing = dotnet_listing_open(session->target, true, error);
		if (needs_profiler(sessions, session->pid))
			dotnet_profiler_attach(session->target, sessions->profiler,
					       &session->events_error);
	}
	g_async_queue_push(sessions->returned, session);
}

static void session_free(void *data)
{
	struct session *session = data;
	g_clear_pointer(&session->listing, dotnet_listing_free);
	g_clear_pointer(&session->target, dotnet_process_free);
	g_clear_pointer(&session->process, process_unref);
	g_clear_error(&session->names_error);
	g_clear_error(&session->events_error);
	g_free(session);
}

static struct session *add_session(struct dotnet_sessions *sessions, pid_t pid)
{
	struct session *session = g_new(struct session, 1);
	*session = (struct session){ .pid = pid, .is_away = true };
	g_ptr_array_add(sessions->sessions, session);
	g_thread_pool_push(sessions->pool, session, NULL);
	return session;
}

static void tell_of_short_life(struct dotnet_sessions *sessions, const struct process *process)
{
	if (sessions->has_told_short_life || !process->jit || !process->jit->unnamed_frames ||
	    process->jit->files.rundown)
		return;
	sessions->has_told_short_life = true;
	notes_add(sessions->store->notes,
		  ".NET in pid %d ended before it could be asked for names, and so may others "
		  "that ran for under 0.2 s.\n"
		  "Have it run for longer, or set DOTNET_PerfMapEnabled=2 for it.",
		  process->pid);
}

/* That a process exits in the middle of a session is no failure of its socket. */
static void tell(struct dotnet_sessions *sessions, struct session *session, const char *what,
		 GError **error)
{
	if (!session->forgotten_time && (session->target ? dotnet_process_lives(session->target)
							 : procfs_live_thread(session->pid)))
		notes_add(sessions->store->notes, ".NET in pid %d %s: %s", session->pid, what,
			  (*error)->message);
	else
		session->has_ended_early = !session->listing;
	g_clear_error(error);
}

static void take_results(struct dotnet_sessions *sessions, struct session *session)
{
	if (session->is_away || !session->process)
		return;
	struct jit_store *store = sessions->store;
	if (session->names_error) {
		jit_store_open(store, session->process)->has_refused_names = true;
		tell(sessions, session, "gives no names", &session->names_error);
	}
	if (session->events_error)
		tell(sessions, session, "gives no events", &session->events_error);
	/* Its samples may come only after its failure. */
	if (session->has_ended_early)
		tell_of_short_life(sessions, session->process);
	if (session->listing && !session->has_names)
		dotnet_listing_give(session->listing, jit_store_open(store, session->process));
	session->has_names = true;
}

/* Reads the last names, if they have come by @deadline. */
static bool take_last_names(struct session *session, uint64_t deadline)
{
	return !session->listing ||
	       dotnet_listing_finish(session->listing, deadline,
				     session->process ? session->process->jit : NULL);
}

/* A copy that is on its way to an exec has no runtime of its own. */
static bool is_dotnet(const struct process *process)
{
	if (process->is_forked)
		return false;
	for (guint i = 0; i < process->space.mappings->len; i++)
		if (file_name_matches(dotnet_libraries,
				      address_space_at(&process->space, i)->file.path))
			return true;
	return false;
}

static struct session *find_session(const struct dotnet_sessions *sessions, pid_t pid)
{
	for (guint i = 0; i < sessions->sessions->len; i++) {
		struct session *session = sessions->sessions->pdata[i];
		if (session->pid == pid && !session->forgotten_time)
			return session;
	}
	return NULL;
}

static gboolean add_if_dotnet(void *key, void *mapping_count, void *sessions)
{
	struct process *process = key;
	guint *count = mapping_count;
	if (process->has_ended || *count == process->space.mappings->len)
		return FALSE;
	*count = process->space.mappings->len;
	if (!is_dotnet(process))
		return FALSE;
	struct session *session =
		find_session(sessions, process->pid) ?: add_session(sessions, process->pid);
	session->process = process_ref(process);
	take_results(sessions, session);
	return TRUE;
}

static gboolean poll_sessions(void *data)
{
	struct dotnet_sessions *sessions = data;
	for (struct session *session; (session = g_async_queue_try_pop(sessions->returned));)
		session->is_away = false;
	uint64_t now = clock_now();
	for (guint i = sessions->sessions->len; i-- > 0;) {
		struct session *session = sessions->sessions->pdata[i];
		take_results(sessions, session);
		if (session->forgotten_time && !session->is_away &&
		    (take_last_names(session, 0) ||
		     now > session->forgotten_time + ENDING_PATIENCE))
			g_ptr_array_remove_index_fast(sessions->sessions, i);
	}
	g_hash_table_foreach_remove(sessions->others, add_if_dotnet, sessions);
	return G_SOURCE_CONTINUE;
}

static gboolean poll_command(void *data)
{
	struct dotnet_sessions *sessions = data;
	if (!find_session(sessions, sessions->command) &&
	    clock_now() < sessions->command_deadline) {
		if (!dotnet_runs_in(sessions->command))
			return G_SOURCE_CONTINUE;
		add_session(sessions, sessions->command);
	}
	sessions->command_timer = 0;
	return G_SOURCE_REMOVE;
}

static void on_found(void *data, struct process *process)
{
	g_hash_table_insert(((struct dotnet_sessions *)data)->others, process, g_new0(guint, 1));
}

static void on_forgotten(void *data, struct process *process)
{
	struct dotnet_sessions *sessions = data;
	if (g_hash_table_remove(sessions->others, process) && !is_dotnet(process))
		return;
	struct session *session = find_session(sessions, process->pid);
	if (!session) {
		tell_of_short_life(sessions, process);
		return;
	}
	session->process = session->process ?: process_ref(process);
	session->forgotten_time = clock_now();
}

static void wait_for_returns(struct dotnet_sessions *sessions)
{
	uint64_t deadline = clock_now() + OPENING_PATIENCE;
	guint away = 0;
	for (guint i = 0; i < sessions->sessions->len; i++)
		away += ((struct session *)sessions->sessions->pdata[i])->is_away;
	while (away--) {
		uint64_t now = clock_now();
		struct session *session = g_async_queue_timeout_pop(
			sessions->returned, now < deadline ? (deadline - now) / MICROSECOND : 0);
		if (session)
			session->is_away = false;
	}
}

static void sessions_free(void *data)
{
	struct dotnet_sessions *sessions = data;
	g_clear_handle_id(&sessions->timer, g_source_remove);
	g_clear_handle_id(&sessions->command_timer, g_source_remove);
	if (sessions->store)
		process_table_unwatch(sessions->store->table, &sessions->watcher);
	sessions->is_ending = true;
	g_thread_pool_free(sessions->pool, TRUE, TRUE);
	g_ptr_array_unref(sessions->sessions);
	g_hash_table_unref(sessions->others);
	g_async_queue_unref(sessions->returned);
	g_free(sessions->profiler);
	g_free(sessions);
}

static void *sessions_open(const struct scope *scope, bool is_expected, bool wants_events,
			   GError **error)
{
	struct dotnet_sessions *sessions = g_new0(struct dotnet_sessions, 1);
	/* Without the library, other targets' events can still be had. */
	sessions->profiler =
		wants_events ? agent_library_path(CORECLR_LIBRARY, "agent", NULL) : NULL;
	sessions->command = is_expected ? scope->pids[0] : 0;
	sessions->is_of_command = scope->starts_at_exec;
	sessions->pool = g_thread_pool_new(open_session, sessions, THREAD_COUNT, FALSE, NULL);
	sessions->returned = g_async_queue_new();
	sessions->sessions = g_ptr_array_new_with_free_func(session_free);
	sessions->others = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	if (scope->kind != SCOPE_PROCESSES || scope->starts_at_exec)
		return sessions;

	for (unsigned i = 0; i < scope->pid_count; i++)
		if (dotnet_runs_in(scope->pids[i]))
			add_session(sessions, scope->pids[i]);
	wait_for_returns(sessions);
	struct session *only = scope->pid_count == sessions->sessions->len && scope->pid_count == 1
				       ? sessions->sessions->pdata[0]
				       : NULL;
	if (!only || only->is_away || !only->events_error)
		return sessions;
	g_propagate_prefixed_error(error, g_steal_pointer(&only->events_error),
				   ".NET gives no events: ");
	sessions_free(sessions);
	return NULL;
}

static void sessions_start(void *data, struct jit_store *store)
{
	struct dotnet_sessions *sessions = data;
	sessions->store = store;
	sessions->watcher = (struct process_watcher){ on_found, on_forgotten, sessions };
	process_table_watch(store->table, &sessions->watcher);
	sessions->timer = g_timeout_add(SEARCH_INTERVAL_MS, poll_sessions, sessions);
	poll_sessions(sessions);
	sessions->command_deadline = clock_now() + COMMAND_PATIENCE;
	if (sessions->command)
		sessions->command_timer =
			g_timeout_add(COMMAND_SEARCH_INTERVAL_MS, poll_command, sessions);
}

static void sessions_finish(void *data)
{
	struct dotnet_sessions *sessions = data;
	poll_sessions(sessions);
	wait_for_returns(sessions);
	for (guint i = 0; i < sessions->sessions->len; i++) {
		struct session *session = sessions->sessions->pdata[i];
		take_results(sessions, session);
		if (session->is_away)
			notes_add(sessions->store->notes,
				  ".NET in pid %d had not listed its methods when the recording "
				  "ended.\nRecord for longer.",
				  session->pid);
		else if (session->listing)
			dotnet_listing_end(session->listing);
	}
	GHashTableIter each;
	g_hash_table_iter_init(&each, sessions->others);
	for (void *process; g_hash_table_iter_next(&each, &process, NULL);)
		if (is_dotnet(process))
			tell_of_short_life(sessions, process);
	uint64_t deadline = clock_now() + ENDING_PATIENCE;
	for (guint i = 0; i < sessions->sessions->len; i++)
		if (!((struct session *)sessions->sessions->pdata[i])->is_away)
			take_last_names(sessions->sessions->pdata[i], deadline);
}

const struct runtime_client dotnet_client = { sessions_open, sessions_start, sessions_finish,
					      sessions_free };
