/* Answers each kind of request, within the asker's rights and limits. */
#include "daemon/service/supervisor/service_state.h"

#include <inttypes.h>
#include <unistd.h>

#include "daemon/service/supervisor/event_limits.h"

/* A user may have this many connections in use for each recording that they are allowed. */
#define CONNECTIONS_FOR_EACH_RECORDING 4

/* The worker of a query or a dump, which counts as a recording of its user's. */
struct answering {
	struct service *service;
	uid_t uid;
};

bool may_follow(const struct peer *peer, const struct session *session)
{
	return peer->standing == PEER_ADMINISTRATOR || session_is_owned_by(session, peer);
}

/* Another's recording gets the same answer as one that does not exist. */
static struct session *find_session(const struct service *service, const struct peer *peer,
				    uint64_t id, GError **error)
{
	for (guint i = 0; i < service->sessions->len; i++) {
		struct session *session = service->sessions->pdata[i];
		if (session->id == id && session->settings && may_follow(peer, session))
			return session;
	}
	g_set_error(error, REFUSAL, REASON(NOT_FOUND),
		    "you have no recording %" PRIu64 ".\n`profd status` lists yours.", id);
	return NULL;
}

static void on_answering_ended(void *data, struct worker *worker)
{
	struct answering *answering = data;
	if (worker->failure)
		g_warning("a query or a dump failed: %s", worker->failure->message);
	continuous_forget_query(answering->service, worker);
	g_free(answering);
}

static void on_answering_report(void *data, struct worker *worker, const struct report *report,
				GBytes *bytes)
{
	if (report->kind == REPORT_WANTS_FLUSH)
		continuous_flush_for(((struct answering *)data)->service, worker);
}

static gboolean check_count(const struct service *service, const struct peer *peer, GError **error)
{
	unsigned count = 0;
	for (guint i = 0; i < service->sessions->len; i++)
		count += session_is_owned_by(service->sessions->pdata[i], peer);
	for (const GList *link = service->workers.all.head; link; link = link->next) {
		const struct worker *worker = link->data;
		count += worker->watcher.ended == on_answering_ended && worker->channel >= 0 &&
			 ((struct answering *)worker->watcher.data)->uid == peer->credentials.uid;
	}
	return peer->standing == PEER_ADMINISTRATOR ||
	       count < service->config->recordings_per_user ||
	       refuse_as(OVER_LIMIT, error,
			 "you have %u recordings, queries and dumps running, which is the limit.\n"
			 "End one, or raise recordings-per-user in profd.conf.",
			 count);
}

/* Each recording's timers interrupt every CPU. @replaced may be NULL. */
static gboolean check_rate(const struct service *service, const struct peer *peer,
			   const Profd__V1__Start *settings, const struct session *replaced,
			   GError **error)
{
	uint64_t sum = session_frequency(settings);
	for (guint i = 0; i < service->sessions->len; i++) {
		const struct session *other = service->sessions->pdata[i];
		if (other == replaced || !session_is_owned_by(other, peer))
			continue;
		uint32_t now = other->settings ? session_frequency(other->settings) : 0;
		uint32_t next = other->next_settings ? session_frequency(other->next_settings) : 0;
		sum += MAX(now, next);
	}
	return peer->standing == PEER_ADMINISTRATOR || sum <= service->config->frequency_per_user ||
	       refuse_as(OVER_LIMIT, error,
			 "your recordings would add up to %" PRIu64 " Hz, and the limit is %u Hz.\n"
			 "Lower --frequency, or raise frequency-per-user in profd.conf.",
			 sum, service->config->frequency_per_user);
}

static gboolean answer_start(struct service *service, struct connection *connection,
			     const Profd__V1__Start *start, GError **error)
{
	const struct peer *peer = connection->peer;
	return access_check_namespace(peer, error) && check_count(service, peer, error) &&
	       check_rate(service, peer, start, NULL, error) &&
	       event_limits_check(service, peer, start, NULL, error) &&
	       session_start(service, start, connection, error);
}

static gboolean answer_subscribe(struct service *service, struct connection *connection,
				 uint64_t id, GError **error)
{
	struct session *session = find_session(service, connection->peer, id, error);
	if (session)
		session_subscribe(session, connection);
	return session != NULL;
}

static gboolean refuse_continuous(GError **error)
{
	return refuse_as(FORBIDDEN, error,
			 "the continuous recording follows the configuration.\n"
			 "Edit profd.conf, then run `systemctl reload profd`.");
}

static gboolean answer_change(struct service *service, struct connection *connection,
			      const Profd__V1__Change *change, GError **error)
{
	struct session *session = find_session(service, connection->peer, change->id, error);
	if (!session)
		return FALSE;
	if (session->is_continuous)
		return refuse_continuous(error);
	if (!session_is_owned_by(session, connection->peer))
		return refuse_as(FORBIDDEN, error,
				 "only a recording's owner may change it.\nStart one of your own.");
	Profd__V1__Start settings = *session->settings;
	settings.mode = *change->mode ? change->mode : settings.mode;
	settings.events = *change->events ? change->events : settings.events;
	settings.frequency = change->frequency ?: settings.frequency;
	/* A second worker could not trace the processes that the first one probes. */
	settings.n_probe_sites = 0;
	return check_rate(service, connection->peer, &settings, session, error) &&
	       event_limits_check(service, connection->peer, &settings, session, error) &&
	       session_change(session, &settings, connection, error);
}

static gboolean answer_stop(struct service *service, struct connection *connection, uint64_t id,
			    GError **error)
{
	struct session *session = find_session(service, connection->peer, id, error);
	if (!session)
		return FALSE;
	if (session->is_continuous)
		return refuse_continuous(error);
	session_reply(session, connection);
	connection_finish(connection);
	session_stop(session);
	return TRUE;
}

/* The worker takes the connection over, so a slow client holds up only its own answer. */
static gboolean hand_over(struct service *service, struct connection *connection,
			  Profd__Worker__Job *job, GError **error)
{
	const struct peer *peer = connection->peer;
	if (!check_count(service, peer, error))
		return FALSE;
	bool is_query = job->kind_case == PROFD__WORKER__JOB__KIND_QUERY;
	job->is_for_owner = peer->standing == PEER_USER;
	job->owner = peer->credentials.uid;
	struct answering *answering =
		g_memdup2(&(struct answering){ service, job->owner }, sizeof(*answering));
	struct worker_descriptors descriptors = { .history = is_query ? service->state.history : 0,
						  .socket = connection->socket };
	if (!worker_start(
		    &service->workers, job,
		    job->is_for_owner && !is_query ? peer : service->account, descriptors,
		    (struct worker_watcher){ on_answering_report, on_answering_ended, answering },
		    error)) {
		g_free(answering);
		return FALSE;
	}
	connection_finish(connection);
	return TRUE;
}

static gboolean answer_query(struct service *service, struct connection *connection,
			     Profd__V1__Query *query, GError **error)
{
	if (!service->state.history)
		return refuse_as(
			UNAVAILABLE, error,
			"the service keeps no history.\nSet `continuous = yes` in profd.conf, "
			"then run `systemctl reload profd`.");
	Profd__Worker__Job job = PROFD__WORKER__JOB__INIT;
	job.kind_case = PROFD__WORKER__JOB__KIND_QUERY;
	job.query = query;
	return hand_over(service, connection, &job, error);
}

static gboolean answer_dump(struct service *service, struct connection *connection,
			    Profd__V1__Dump *dump, GError **error)
{
	int pidfd = access_check_namespace(connection->peer, error)
			    ? access_open_target(connection->peer, (pid_t)dump->pid, error)
			    : -1;
	if (pidfd < 0)
		return FALSE;
	close(pidfd);
	Profd__Worker__Job job = PROFD__WORKER__JOB__INIT;
	job.kind_case = PROFD__WORKER__JOB__KIND_DUMP;
	job.dump = dump;
	return hand_over(service, connection, &job, error);
}

/* Those that no longer read hold memory, so they count. A Stop must always get through. */
static gboolean check_connections(const struct service *service, const struct peer *peer,
				  const Profd__V1__Request *request, GError **error)
{
	unsigned limit = CONNECTIONS_FOR_EACH_RECORDING * service->config->recordings_per_user;
	return peer->standing == PEER_ADMINISTRATOR ||
	       request->kind_case >= PROFD__V1__REQUEST__KIND_CHANGE ||
	       connections_count_busy(&service->connections, peer->credentials.uid) <= limit ||
	       refuse_as(OVER_LIMIT, error,
			 "you have %u streams open, which is the limit.\n"
			 "Close one, or raise recordings-per-user in profd.conf.",
			 limit);
}

static gboolean answer(struct service *service, struct connection *connection,
		       const Profd__V1__Request *request, GError **error)
{
	if (!access_admit(connection->peer, service->config, service->group, error) ||
	    !check_connections(service, connection->peer, request, error))
		return FALSE;
	if (service->is_stopping)
		return refuse_as(UNAVAILABLE, error, "the service is stopping.\nTry again.");
	switch (request->kind_case) {
	case PROFD__V1__REQUEST__KIND_START:
		return answer_start(service, connection, request->start, error);
	case PROFD__V1__REQUEST__KIND_SUBSCRIBE:
		return answer_subscribe(service, connection, request->subscribe->id, error);
	case PROFD__V1__REQUEST__KIND_CHANGE:
		return answer_change(service, connection, request->change, error);
	case PROFD__V1__REQUEST__KIND_STOP:
		return answer_stop(service, connection, request->stop->id, error);
	case PROFD__V1__REQUEST__KIND_QUERY:
		return answer_query(service, connection, request->query, error);
	case PROFD__V1__REQUEST__KIND_DUMP:
		return answer_dump(service, connection, request->dump, error);
	case PROFD__V1__REQUEST__KIND_LIST_EVENTS:
		service_list_events(connection);
		connection_finish(connection);
		return TRUE;
	default:
		service_report(service, connection,
			       request->kind_case == PROFD__V1__REQUEST__KIND_GET_STATUS);
		connection_finish(connection);
		return TRUE;
	}
}

void service_answer(void *service, struct connection *connection, const Profd__V1__Request *request)
{
	g_autoptr(GError) error = NULL;
	if (!answer(service, connection, request, &error))
		connection_refuse(connection, error);
}
