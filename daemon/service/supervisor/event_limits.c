/* Judges by the events' names alone, and opens none of a probe's files. */
#include "daemon/service/supervisor/event_limits.h"

#include "daemon/control/user_events.h"
#include "daemon/service/supervisor/service_state.h"

static struct kernel_events *parse(const Profd__V1__Start *settings, GError **error)
{
	g_autofree char *others = NULL;
	return kernel_events_parse(settings->events, &others, error);
}

static bool has_site(const Profd__V1__Start *settings, const struct kernel_event *event)
{
	for (size_t i = 0; i < settings->n_probe_sites; i++)
		if (g_str_equal(settings->probe_sites[i]->event, event->name))
			return true;
	return false;
}

static gboolean check_probe(const struct peer *peer, const Profd__V1__Start *settings,
			    const struct kernel_event *event, GError **error)
{
	if (peer->standing != PEER_USER)
		return refuse_as(
			UNAVAILABLE, error,
			"only a service of root's plants probes, and only for other users.\n"
			"Run with sudo, and without --socket.");
	if (!settings->n_pids)
		return refuse_as(
			FORBIDDEN, error,
			"the service plants a probe only in processes that you name.\n"
			"Give their pids in place of --all or --cgroup, or run with sudo.");
	return has_site(settings, event) ||
	       refuse_as(BAD_REQUEST, error,
			 "%s has no entry in `probe_sites`.\n"
			 "Give those in a Start: a Change can neither add a probe nor keep one.",
			 event->name);
}

struct usage {
	size_t events, probes;
};

/* @settings may be NULL. */
static struct usage usage_of(const Profd__V1__Start *settings)
{
	g_autoptr(kernel_events) events = settings ? parse(settings, NULL) : NULL;
	return events ? (struct usage){ events->count, settings->n_probe_sites }
		      : (struct usage){ 0 };
}

/* An event's hook runs for every process on the host, and planting a probe holds up all forks. */
static gboolean check_sums(const struct service *service, const struct peer *peer, struct usage sum,
			   const struct session *replaced, GError **error)
{
	for (guint i = 0; i < service->sessions->len; i++) {
		const struct session *other = service->sessions->pdata[i];
		if (other == replaced || !session_is_owned_by(other, peer))
			continue;
		struct usage now = usage_of(other->settings), next = usage_of(other->next_settings);
		sum.events += MAX(now.events, next.events);
		sum.probes += MAX(now.probes, next.probes);
	}
	const struct config *config = service->config;
	if (sum.events > config->kernel_events_per_user)
		return refuse_as(
			OVER_LIMIT, error,
			"your recordings would have %zu kernel events, and the limit is %u.\n"
			"Name fewer, or raise kernel-events-per-user in profd.conf.",
			sum.events, config->kernel_events_per_user);
	return sum.probes <= config->probes_per_user ||
	       refuse_as(OVER_LIMIT, error,
			 "your recordings would probe %zu places, and the limit is %u.\n"
			 "Name fewer, or raise probes-per-user in profd.conf.",
			 sum.probes, config->probes_per_user);
}

gboolean event_limits_check(const struct service *service, const struct peer *peer,
			    const Profd__V1__Start *settings, const struct session *replaced,
			    GError **error)
{
	g_autoptr(kernel_events) events = parse(settings, error);
	if (!events)
		return FALSE;
	if (events->count && peer->standing == PEER_SCRAPER)
		return refuse_as(FORBIDDEN, error,
				 "HTTP's token opens no kernel events.\nRecord them on the host.");
	bool is_limited = peer->standing == PEER_USER;
	for (unsigned i = 0; i < events->count; i++) {
		const struct kernel_event *event = &events->each[i];
		if ((is_limited && !user_events_check(event, error)) ||
		    (kernel_event_is_probe(event) && !check_probe(peer, settings, event, error)))
			return FALSE;
	}
	return !is_limited || !events->count ||
	       check_sums(service, peer, (struct usage){ events->count, settings->n_probe_sites },
			  replaced, error);
}
