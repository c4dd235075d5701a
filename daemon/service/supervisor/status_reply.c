/* Gathers the service's state, and what it costs, into a reply. */
#include "daemon/service/supervisor/service_state.h"

#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "stacks/target/procfs.h"

static uint64_t nanoseconds(struct timeval time)
{
	return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_usec * MICROSECOND;
}

static void add_cost(Profd__V1__Status *status, pid_t pid)
{
	status->cpu_time += clock_cpu_time_of(pid);
	/* Pages that several of them map count once. */
	g_autofree char *memory = procfs_read(NULL, "%d/smaps_rollup", pid);
	const char *line = memory ? strstr(memory, "\nPss:") : NULL;
	if (line)
		status->memory_bytes += g_ascii_strtoull(line + strlen("\nPss:"), NULL, 10) << 10;
}

static void measure_cost(const struct service *service, Profd__V1__Status *status)
{
	struct rusage ended;
	getrusage(RUSAGE_CHILDREN, &ended);
	status->cpu_time = nanoseconds(ended.ru_utime) + nanoseconds(ended.ru_stime);
	status->cpu_count = g_get_num_processors();
	g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
	g_array_append_vals(pids, &(pid_t){ getpid() }, 1);
	for (const GList *link = service->workers.all.head; link; link = link->next) {
		const struct worker *worker = link->data;
		if (worker->has_exited)
			continue;
		guint first = pids->len;
		g_array_append_val(pids, worker->pid);
		/* With its broker, and the broker's readers. */
		for (guint i = first; i < pids->len; i++)
			procfs_list_children(g_array_index(pids, pid_t, i),
					     g_array_index(pids, pid_t, i), pids);
	}
	for (guint i = 0; i < pids->len; i++)
		add_cost(status, g_array_index(pids, pid_t, i));
}

static Profd__V1__History describe_history(struct service *service)
{
	const struct segment_folder_summary *summary = continuous_summary(service);
	const struct session *session = service->continuous.session;
	Profd__V1__History history = PROFD__V1__HISTORY__INIT;
	history.recording = session && session->worker && !service->continuous.problem;
	history.whole_host = !config_chooses(service->config);
	history.wall = service->config->is_wall;
	history.segments = summary->segments;
	history.bytes = summary->bytes;
	history.oldest_unix_time = summary->oldest_unix_time;
	history.size_limit = service->config->history_size;
	history.age_limit = service->config->history_age;
	history.crash_reports = state_folder_count_crashes(&service->state);
	return history;
}

static void reply_with_status(struct service *service, struct connection *connection,
			      Profd__V1__Reply reply)
{
	Profd__V1__History history = describe_history(service);
	Profd__V1__Status status = PROFD__V1__STATUS__INIT;
	status.profd_version = PROFD_VERSION;
	status.pid = getpid();
	status.uptime = clock_now() - service->start_time;
	status.tally = &service->tally;
	status.worker_crashes = service->workers.crashes;
	status.refusals = service->connections.refusals;
	status.history = &history;
	status.http_address = service->http.url ?: "";
	status.kernel_events_per_user = service->config->kernel_events_per_user;
	measure_cost(service, &status);

	/* A bad line of the configuration may be a secret in the wrong place. */
	bool may_read_config = connection->peer->standing == PEER_ADMINISTRATOR;
	const char *problems[] = { service->continuous.problem, service->http.problem,
				   may_read_config ? service->reload_problem : NULL };
	g_autoptr(GPtrArray) present = g_ptr_array_new_with_free_func(g_free);
	for (size_t i = 0; i < G_N_ELEMENTS(problems); i++)
		if (problems[i])
			g_ptr_array_add(present, g_utf8_make_valid(problems[i], -1));
	status.n_problems = present->len;
	status.problems = (char **)present->pdata;
	reply.status = &status;
	connection_reply(connection, &reply);
}

void service_report(struct service *service, struct connection *connection, bool with_status)
{
	g_autoptr(GPtrArray) recordings = g_ptr_array_new_with_free_func(g_free);
	const struct peer *peer = connection->peer;
	for (guint i = 0; i < service->sessions->len; i++) {
		struct session *session = service->sessions->pdata[i];
		bool is_shown = may_follow(peer, session) || peer->standing == PEER_SCRAPER;
		if (!session->settings || !is_shown)
			continue;
		Profd__V1__Recording recording = session_describe(session);
		/* The scraper only counts them. */
		if (!may_follow(peer, session))
			recording.target = recording.events = "";
		g_ptr_array_add(recordings, g_memdup2(&recording, sizeof(recording)));
	}
	Profd__V1__Reply reply = PROFD__V1__REPLY__INIT;
	reply.n_recordings = recordings->len;
	reply.recordings = (Profd__V1__Recording **)recordings->pdata;
	if (with_status)
		reply_with_status(service, connection, reply);
	else
		connection_reply(connection, &reply);
}
