/* Follows a session from its first worker to its last. */
#include "daemon/service/supervisor/session.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "collectors/collector.h"
#include "daemon/service/supervisor/service_state.h"
#include "daemon/service/supervisor/subscriber.h"
#include "stacks/target/scope.h"

#define STARTERS_ALLOWANCE ((size_t)6 << 20)
#define SUBSCRIBERS_ALLOWANCE ((size_t)1 << 20)
/* A worker that runs reports every second. */
#define LONGEST_SILENCE (60 * SECOND)

static bool is_idle(const Profd__V1__Start *settings)
{
	return mode_of_name(settings->mode) == SAMPLE_NOTHING &&
	       (!*settings->events || g_ascii_strcasecmp(settings->events, "none") == 0);
}

bool session_is_owned_by(const struct session *session, const struct peer *peer)
{
	return !session->is_continuous && peer->standing == session->owner->standing &&
	       peer->credentials.uid == session->owner->credentials.uid;
}

uint32_t session_frequency(const Profd__V1__Start *settings)
{
	/* A build without BPF has no rate for that collector, and this one's is the same. */
	return collector_frequency(&perf_collector_type, mode_of_name(settings->mode),
				   settings->frequency);
}

Profd__V1__Recording session_describe(struct session *session)
{
	const Profd__V1__Start *settings = session->settings ?: session->next_settings;
	Profd__V1__Recording recording = PROFD__V1__RECORDING__INIT;
	recording.id = session->id;
	recording.owner = session->owner->credentials.uid;
	recording.target = settings->target;
	recording.mode = (char *)name_of_mode(mode_of_name(settings->mode));
	recording.frequency = session_frequency(settings);
	recording.events = settings->events;
	recording.collector = session->collector;
	recording.continuous = session->is_continuous;
	recording.start_unix_time = session->start_unix_time;
	recording.subscribers = session->subscribers->len;
	recording.tally = &session->tally;
	recording.worker_pid = session->worker ? session->worker->pid : 0;
	return recording;
}

void session_reply(struct session *session, struct connection *connection)
{
	Profd__V1__Recording recording = session_describe(session);
	Profd__V1__Reply reply = PROFD__V1__REPLY__INIT;
	reply.n_recordings = 1;
	reply.recordings = (Profd__V1__Recording *[]){ &recording };
	connection_reply(connection, &reply);
}

static void session_free(struct session *session)
{
	g_ptr_array_remove(session->service->sessions, session);
	g_clear_handle_id(&session->deadline, g_source_remove);
	g_ptr_array_unref(session->subscribers);
	g_clear_pointer(&session->targets, targets_free);
	g_clear_pointer(&session->settings, message_free);
	g_clear_pointer(&session->next_settings, message_free);
	g_rc_box_release(session->owner);
	if (session->announcements)
		close(session->announcements);
	g_free(session);
}

static void drop_next(struct session *session, const GError *why)
{
	g_clear_pointer(&session->next_worker, worker_abandon);
	g_clear_pointer(&session->next_settings, message_free);
	session->next_is_ready = false;
	if (session->asker)
		connection_refuse(g_steal_pointer(&session->asker), why);
}

static void end(struct session *session, const GError *failure)
{
	g_autoptr(GError) ended =
		g_error_new(REFUSAL, REASON(NOT_FOUND), "the recording has ended.\nStart another.");
	drop_next(session, failure ?: ended);
	for (guint i = 0; i < session->subscribers->len; i++)
		subscriber_finish(session->subscribers->pdata[i], failure);
	if (session->is_continuous)
		continuous_ended(session->service, failure);
	else if (failure)
		g_warning("recording %" PRIu64 " failed: %s", session->id, failure->message);
	session_free(session);
}

void session_stop(struct session *session)
{
	session->is_stopping = true;
	/* A first worker is let start, so that a command that is over at once has its stream. */
	if (session->worker)
		worker_order(session->worker, ORDER_STOP);
	else if (!session->next_worker)
		end(session, NULL);
}

static void on_subscriber_drained(void *data)
{
	struct subscriber *subscriber = data;
	if (subscriber->state != SUBSCRIBER_OVERRUN)
		return;
	subscriber->state = SUBSCRIBER_AWAITS_HEADER;
	if (subscriber->session->worker)
		worker_order(subscriber->session->worker, ORDER_BEGIN_ANEW);
}

static void on_subscriber_closed(void *data, struct connection *connection)
{
	struct session *session = ((struct subscriber *)data)->session;
	g_ptr_array_remove(session->subscribers, data);
	if (connection != session->starter)
		return;
	session->starter = NULL;
	session_stop(session);
}

static void add_subscriber(struct session *session, struct connection *connection, size_t allowance)
{
	struct subscriber *subscriber = g_new(struct subscriber, 1);
	*subscriber = (struct subscriber){ .connection = connection,
					   .session = session,
					   .allowance = allowance };
	connection->watcher = (struct connection_watcher){ on_subscriber_drained,
							   on_subscriber_closed, subscriber };
	g_ptr_array_add(session->subscribers, subscriber);
	session_reply(session, connection);
}

void session_subscribe(struct session *session, struct connection *connection)
{
	add_subscriber(session, connection, SUBSCRIBERS_ALLOWANCE);
	if (session->worker)
		worker_order(session->worker, ORDER_BEGIN_ANEW);
}

static gboolean on_deadline(void *data)
{
	struct session *session = data;
	session->deadline = 0;
	session_stop(session);
	return G_SOURCE_REMOVE;
}

/* Puts the next settings in force, once no earlier worker is left. */
static void take_over(struct session *session)
{
	bool is_first = !session->settings;
	g_clear_pointer(&session->settings, message_free);
	session->settings = g_steal_pointer(&session->next_settings);
	session->settings->starts_at_exec = false;
	session->worker = g_steal_pointer(&session->next_worker);
	session->next_is_ready = false;
	g_strlcpy(session->collector, session->worker ? session->next_collector : "",
		  sizeof(session->collector));
	if (session->worker)
		worker_hold(session->worker, false);

	uint64_t duration = session->settings->duration;
	if (is_first && duration)
		session->deadline = g_timeout_add(CLAMP(duration / MILLISECOND, 1, G_MAXUINT),
						  on_deadline, session);
	struct connection *asker = g_steal_pointer(&session->asker);
	if (asker && is_first) {
		add_subscriber(session, session->starter = asker, STARTERS_ALLOWANCE);
	} else if (asker) {
		session_reply(session, asker);
		connection_finish(asker);
	}
	if (session->is_continuous)
		continuous_began(session->service);
	if (session->is_stopping)
		session_stop(session);
}

static void on_next_ready(struct session *session)
{
	session->next_is_ready = true;
	if (!session->worker) {
		take_over(session);
		return;
	}
	if (session->next_worker)
		worker_hold(session->next_worker, true);
	worker_order(session->worker, ORDER_STOP);
}

static void count(Profd__V1__Tally *tally, const struct report *report, uint64_t undelivered)
{
	tally->samples += report->kind == REPORT_SAMPLES ? report->number : 0;
	tally->events +=
		report->kind == REPORT_EVENTS || report->kind == REPORT_HITS ? report->number : 0;
	tally->lost_samples += report->kind == REPORT_LOST_SAMPLES ? report->number : 0;
	tally->lost_events += report->kind == REPORT_LOST_EVENTS ? report->number : 0;
	tally->undelivered += undelivered;
}

static void on_report(void *data, struct worker *worker, const struct report *report, GBytes *bytes)
{
	struct session *session = data;
	if (worker == session->next_worker) {
		if (report->kind != REPORT_READY)
			return;
		g_snprintf(session->next_collector, sizeof(session->next_collector), "%.*s",
			   (int)report->size, (const char *)g_bytes_get_data(bytes, NULL));
		g_strcanon(session->next_collector, G_CSET_a_2_z, '?');
		on_next_ready(session);
		return;
	}
	uint64_t undelivered = 0;
	bool is_packet = report->kind >= REPORT_HEADER && report->kind <= REPORT_OTHER_PACKET;
	for (guint i = 0; is_packet && i < session->subscribers->len; i++)
		undelivered += subscriber_offer(session->subscribers->pdata[i], report, bytes);
	count(&session->tally, report, undelivered);
	count(&session->service->tally, report, undelivered);
	if (session->is_continuous)
		continuous_hear(session->service, report, bytes);
}

static void on_worker_ended(void *data, struct worker *worker)
{
	struct session *session = data;
	if (session->is_continuous)
		continuous_examine(session->service, worker);
	if (worker == session->worker) {
		session->worker = NULL;
		if (session->next_is_ready && !worker->failure)
			take_over(session);
		else
			end(session, worker->failure);
		return;
	}
	session->next_worker = NULL;
	if (!worker->failure)
		worker_kill(worker, 0, "ended before it began.\nSee `journalctl -u profd`.");
	if (!session->settings || (session->is_stopping && !session->worker)) {
		end(session, worker->failure);
		return;
	}
	if (!session->asker)
		g_warning("recording %" PRIu64 " keeps its settings: %s", session->id,
			  worker->failure->message);
	drop_next(session, worker->failure);
}

static gboolean start_next_worker(struct session *session, const Profd__V1__Start *settings,
				  GError **error)
{
	struct service *service = session->service;
	g_autoptr(GArray) pids = targets_list(session->targets);
	Profd__V1__Start living = *settings;
	living.pids = (uint32_t *)pids->data;
	living.n_pids = pids->len;
	living.frequency = session_frequency(settings);

	Profd__Worker__Job job = PROFD__WORKER__JOB__INIT;
	job.kind_case = PROFD__WORKER__JOB__KIND_START;
	job.start = &living;
	job.is_for_owner = session->owner->standing == PEER_USER;
	job.owner = session->owner->credentials.uid;
	Profd__Worker__Keeping keeping = PROFD__WORKER__KEEPING__INIT;
	struct worker_descriptors descriptors = { .socket = session->announcements };
	if (session->is_continuous)
		continuous_prepare(service, job.keeping = &keeping, &descriptors);
	session->next_worker = worker_start(
		&service->workers, &job, job.is_for_owner ? session->owner : service->account,
		descriptors, (struct worker_watcher){ on_report, on_worker_ended, session }, error);
	return session->next_worker != NULL;
}

static void on_asker_closed(void *data, struct connection *connection)
{
	struct session *session = data;
	session->asker = NULL;
	if (!session->settings)
		end(session, NULL);
}

gboolean session_change(struct session *session, const Profd__V1__Start *settings,
			struct connection *asker, GError **error)
{
	if (session->next_settings || session->is_stopping)
		return refuse_as(UNAVAILABLE, error,
				 "the recording is starting, changing or ending.\n"
				 "Wait for the reply to the earlier request.");
	if (!is_idle(settings) && !start_next_worker(session, settings, error))
		return FALSE;
	session->next_settings = message_copy(&settings->base);
	session->asker = asker;
	if (asker)
		asker->watcher = (struct connection_watcher){ NULL, on_asker_closed, session };
	if (!session->next_worker)
		on_next_ready(session);
	return TRUE;
}

static char *describe_target(const Profd__V1__Start *settings)
{
	struct scope scope = { .kind = settings->all	  ? SCOPE_ALL
				       : settings->n_pids ? SCOPE_PROCESSES
							  : SCOPE_CGROUP,
			       .pids = (const pid_t *)settings->pids,
			       .pid_count = settings->n_pids,
			       .cgroup = settings->cgroup };
	g_autofree char *text = scope_describe(&scope);
	return g_utf8_make_valid(text, -1);
}

static bool is_announce_socket(int descriptor)
{
	int domain = 0, listens = 0;
	getsockopt(descriptor, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){ sizeof(int) });
	getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){ sizeof(int) });
	return domain == AF_UNIX && listens;
}

static void on_targets_gone(void *session)
{
	session_stop(session);
}

struct session *session_start(struct service *service, const Profd__V1__Start *settings,
			      struct connection *asker, GError **error)
{
	struct session *session = g_new(struct session, 1);
	*session = (struct session){
		.service = service,
		.id = ++service->last_id,
		.owner = asker ? g_rc_box_acquire(asker->peer)
			       : peer_new((struct ucred){ .uid = geteuid() }, PEER_ADMINISTRATOR),
		.is_continuous = !asker,
		.start_unix_time = clock_read(CLOCK_REALTIME),
		.tally = PROFD__V1__TALLY__INIT,
		.subscribers = g_ptr_array_new_with_free_func(g_free),
	};
	g_ptr_array_add(service->sessions, session);
	if (asker && is_announce_socket(asker->descriptor)) {
		session->announcements = asker->descriptor;
		asker->descriptor = -1;
	}
	Profd__V1__Start named = *settings;
	g_autofree char *target = *named.target ? NULL : describe_target(settings);
	named.target = target ?: named.target;
	session->targets = targets_open(session->owner, settings->pids, settings->n_pids,
					on_targets_gone, session, error);
	if (session->targets && session_change(session, &named, asker, error))
		return session;
	session_free(session);
	return NULL;
}

void session_check_health(struct session *session)
{
	if (session->worker)
		worker_limit_silence(session->worker, LONGEST_SILENCE);
	if (session->next_worker)
		worker_limit_silence(session->next_worker, LONGEST_SILENCE);
}
