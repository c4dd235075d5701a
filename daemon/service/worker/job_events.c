/* The client has found the probes' sites. That the user can open a file shows that they may read
 * it. */
#include "daemon/service/worker/job_events.h"

#include <errno.h>

#include "base/descriptor.h"
#include "daemon/control/wire.h"
#include "daemon/service/worker/probe_holders.h"
#include "stacks/target/broker.h"
#include "stacks/target/image/safe_open.h"

static void add_sites(struct kernel_event *event, const Profd__V1__Start *start)
{
	for (size_t i = 0; i < start->n_probe_sites; i++) {
		const Profd__V1__ProbeSite *given = start->probe_sites[i];
		if (g_str_equal(given->event, event->name))
			g_array_append_val(
				event->sites,
				((struct probe_site){ -1, g_strdup(given->path), given->offset,
						      given->semaphore_offset }));
	}
}

struct kernel_events *job_events_resolve(const Profd__V1__Start *start, char **others,
					 GError **error)
{
	g_autoptr(GError) failure = NULL;
	g_autoptr(kernel_events) events = kernel_events_parse(start->events, others, &failure);
	for (unsigned i = 0; !failure && i < events->count; i++) {
		struct kernel_event *event = &events->each[i];
		if (kernel_event_is_probe(event)) {
			add_sites(event, start);
			/* The supervisor has seen to it. Without one, root would search the file.
			 */
			g_assert(event->sites->len);
		}
		kernel_event_resolve(event, NULL, &failure);
	}
	if (!failure)
		return g_steal_pointer(&events);
	g_set_error_literal(error, REFUSAL,
			    failure->domain == G_OPTION_ERROR ? REASON(NOT_FOUND)
							      : REASON(UNAVAILABLE),
			    failure->message);
	return NULL;
}

static gboolean give_file(const char *name, const struct probe_site *site, int number,
			  GError **error)
{
	auto_close int file = open_regular_file(OWN_ROOT, site->path);
	if (file < 0)
		return refuse_as(FORBIDDEN, error,
				 "you cannot read %s, the file of %s: %s.\nRun with sudo.",
				 site->path, name, g_strerror(errno));
	if (broker_give_probe_file(number, file))
		return TRUE;
	if (errno == EPERM)
		return refuse_as(
			FORBIDDEN, error,
			"%s lies in a program that is setuid or setgid, or has capabilities.\n"
			"Run with sudo.",
			name);
	if (errno == ELIBEXEC)
		return refuse_as(FORBIDDEN, error,
				 "%s has a semaphore, in a file that could be a setuid program's "
				 "loader.\nRun with sudo.",
				 name);
	if (errno == EREMOTE)
		return refuse_as(FORBIDDEN, error,
				 "%s lies in FUSE or in an overlay that the host has not mounted, "
				 "where the service plants no probe.\n"
				 "Run a copy of the file from another place.",
				 name);
	return refuse_as(BAD_REQUEST, error,
			 "a site of %s lies outside its file, or its semaphore is none.\n"
			 "See control.proto.",
			 name);
}

static gboolean refuse_process(pid_t pid, int failure, GError **error)
{
	g_autofree char *tracer = failure == EBUSY ? scope_describe_tracer(pid) : NULL;
	if (tracer)
		return refuse_as(UNAVAILABLE, error,
				 "%s, and the service must trace a process to probe it.\n"
				 "End that debugger or recording, or run with sudo.",
				 tracer);
	if (failure == EUSERS)
		return refuse_as(OVER_LIMIT, error,
				 "the service probes at most %d processes of a recording.\n"
				 "Name fewer, or run with sudo.",
				 MOST_PROBED_PROCESSES);
	if (failure == EACCES)
		return refuse_as(
			UNAVAILABLE, error,
			"the service cannot trace pid %d, as it must to probe it: its main "
			"thread has ended, or the kernel forbids that.\nRun with sudo.",
			pid);
	return refuse_as(FAILED, error,
			 "the service cannot plant the probes in pid %d: %s.\n"
			 "Name another function, or run with sudo.",
			 pid, g_strerror(failure));
}

gboolean job_events_plant(const struct kernel_events *events, const Profd__V1__Start *start,
			  GError **error)
{
	int number = 0;
	for (const struct kernel_event *event = events->each; event < events->each + events->count;
	     event++)
		for (guint i = 0; i < event->sites->len; i++)
			if (!give_file(event->name,
				       &g_array_index(event->sites, struct probe_site, i), number++,
				       error))
				return FALSE;
	for (size_t i = 0; number && i < start->n_pids; i++) {
		broker_open_by_id(BROKER_PROBE_PROCESS, (int)start->pids[i]);
		if (errno && errno != ESRCH)
			return refuse_process((pid_t)start->pids[i], errno, error);
	}
	return TRUE;
}
