/* The agent follows its listeners at each routed call. A thread is borrowed only where no such
 * call can come: before the routing, and in a program that sleeps at its end. */
#include "collectors/agent/routing.h"

#include "agent/abi/routing.h"
#include "base/failure.h"
#include "collectors/agent/meeting.h"

#define REVIEW_INTERVAL (100 * MILLISECOND)
/* How long a program has to undo the routing by itself. */
#define UNDO_TIME (100 * MILLISECOND)
#define POLL_MICROSECONDS 1000
#define CURE_BY_RESTART "\nStart it with `profd record`."

static enum abi_routing state_of(const struct link *link)
{
	if (!link->listener || !link->is_target)
		return ABI_ROUTING_ABSENT;
	return atomic_load(&link->listener->memory.control->header.routing);
}

/* Reads on from "pid 812 ". */
static const char *reason_for(enum abi_routing state)
{
	switch (state) {
	case ABI_ROUTING_DORMANT:
		return "has an injected agent, which is dormant.\nAttach with --inject.";
	case ABI_ROUTING_CONFINED:
		return "has set no_new_privs or a seccomp filter. The injected agent undid its "
		       "routing before that, so later events and crashes are "
		       "missing." CURE_BY_RESTART;
	case ABI_ROUTING_UNSEEN_FILTER:
		return "has code that installs a seccomp filter past libc, which might kill it for "
		       "the agent's system calls, so its calls are not routed." CURE_BY_RESTART;
	case ABI_ROUTING_SANITIZER:
		return "has a sanitizer, which must take the program's calls itself.\nRecord a "
		       "build without it.";
	default:
		return "has a loader whose locks the agent does not know, so its calls are not "
		       "routed." CURE_BY_RESTART;
	}
}

static bool is_wanted(const struct agent_collector *collector)
{
	return collector->listening->settings.flags & ABI_ROUTES;
}

static void tell_routed(struct agent_collector *collector, const struct link *link)
{
	meeting_look_for_crash(collector, link);
	if (!collector->routed->len && event_set_has(&link->selected, EVENT_native_allocation))
		capture_note(collector->capture,
			     "live bytes count from the injection: what pid %d allocated before "
			     "this recording is not shown.",
			     link->pid);
	g_array_append_val(collector->routed, link->pid);
}

/* A child may have announced itself already. It inherits the routing, and may be gone. */
static bool is_named(const struct link *link)
{
	const struct scope *scope = &link->capture->options->scope;
	for (size_t i = 0; i < scope->pid_count; i++)
		if (scope->pids[i] == link->pid)
			return true;
	return false;
}

gboolean routing_begin(struct agent_collector *collector, GError **error)
{
	const struct link *refuser = NULL;
	bool has_other = false;
	for (guint i = 0; is_wanted(collector) && i < collector->agents->len; i++) {
		const struct link *link = collector->agents->pdata[i];
		if (collector->route && !is_named(link))
			continue;
		if (state_of(link) && collector->route &&
		    !collector->route(collector->route_data, link->pid, error))
			return FALSE;
		enum abi_routing state = state_of(link);
		if (state == ABI_ROUTING_ON)
			tell_routed(collector, link);
		if (state == ABI_ROUTING_ON || state == ABI_ROUTING_ABSENT)
			has_other = true;
		else
			refuser = link;
	}
	/* A program that links the agent may still have events of its own. */
	if (!refuser || has_other ||
	    (!collector->route && event_set_has(&refuser->selected, EVENT_span_begin)))
		return TRUE;
	return collector_fail(error, "it %s", reason_for(state_of(refuser)));
}

static void ask_for_review(struct link *link)
{
	link->review_time = clock_now();
	atomic_fetch_add(&link->listener->reader->listener->reviews_asked, 1);
}

void routing_watch(struct link *link)
{
	struct agent_collector *collector = link->collector;
	enum abi_routing state = state_of(link);
	if (!state || !is_wanted(collector) || collector->is_muted)
		return;
	if (state == ABI_ROUTING_ON && clock_now() - link->review_time > REVIEW_INTERVAL)
		ask_for_review(link);
	if (state == ABI_ROUTING_ON || collector->has_told_unrouted)
		return;
	collector->has_told_unrouted = true;
	capture_note(collector->capture, "pid %d %s", link->pid, reason_for(state));
}

static bool is_routed_in_vain(const struct link *link)
{
	if (state_of(link) != ABI_ROUTING_ON || !listener_has_writer(link->listener))
		return false;
	const struct abi_listener *listeners = link->listener->memory.control->listeners;
	for (unsigned slot = 0; slot < ABI_LISTENER_COUNT && listeners[slot].session; slot++)
		if (abi_wants_routing(&listeners[slot]))
			return false;
	return true;
}

/* A process that still has a program, but no agent, has made an exec. */
static void tell_of_execs(struct agent_collector *collector)
{
	for (guint i = 0; i < collector->routed->len; i++) {
		pid_t pid = g_array_index(collector->routed, pid_t, i);
		struct task_status status;
		if (meeting_is_linked(collector, pid) || !procfs_status(pid, pid, &status) ||
		    !status.program_mark)
			continue;
		collector->has_told_unrouted = true;
		capture_note(collector->capture,
			     "pid %d started another program, which has no agent, so its later "
			     "events and crashes are missing.\nAttach with --inject again.",
			     pid);
	}
}

void routing_end(struct agent_collector *collector)
{
	tell_of_execs(collector);
	const GPtrArray *links = collector->agents;
	for (guint i = 0; i < links->len; i++)
		if (state_of(links->pdata[i]) == ABI_ROUTING_ON)
			ask_for_review(links->pdata[i]);
	uint64_t deadline = clock_now() + UNDO_TIME;
	for (guint i = 0; collector->route && i < links->len; i++) {
		const struct link *link = links->pdata[i];
		while (is_routed_in_vain(link) && clock_now() < deadline)
			g_usleep(POLL_MICROSECONDS);
		/* Where that fails, its next routed call does it. */
		if (is_routed_in_vain(link))
			collector->route(collector->route_data, link->pid, NULL);
	}
}
