/* The life of the collector of events: what it asks agents for, its start and its end. */
#include "collectors/agent/agent_collector.h"

#include <malloc.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/failure.h"
#include "collectors/agent/announce_socket.h"
#include "collectors/agent/closing.h"
#include "collectors/agent/crash_offer.h"
#include "collectors/agent/drain.h"
#include "collectors/agent/exec_watch.h"
#include "collectors/agent/meeting.h"
#include "collectors/agent/notices.h"
#include "collectors/agent/routing.h"
#include "collectors/agent/search.h"
#include "collectors/agent/silence.h"

/* Any Python has one of these, which is no reason for a lack of events. */
#define ROUTINE_NOTICES (ABI_NOTICE_PYTHON_ARENAS | ABI_NOTICE_PYTHON_HEAP_UNSEEN)

struct agent_collector *agent_collector_open(const struct event_options *options, GError **error)
{
	g_autoptr(agent_collector) collector = g_new(struct agent_collector, 1);
	*collector = (struct agent_collector){
		.source = { drain_peek, drain_deliver },
		.listening = listening_new(options->list ?: DEFAULT_EVENTS),
		.agents = g_ptr_array_new_with_free_func(meeting_free_link),
		.runs = g_ptr_array_new(),
		.routed = g_array_new(FALSE, FALSE, sizeof(pid_t)),
	};
	struct listening *listening = collector->listening;
	listening->clock.namespace_offset = time_namespace_offsets(getpid()).monotonic;
	static const struct event_set nothing;
	collector->was_asked =
		options->list && memcmp(&listening->selected, &nothing, sizeof(nothing)) != 0;
	if (options->is_lossless) {
		listening->settings.flags = ABI_LOSSLESS;
		listening->settings.unit_budget = LOSSLESS_EVENT_BUFFER / ABI_UNIT_SIZE;
		/* In a flood each drain copies a full buffer, whose pages should not be new. */
		mallopt(M_TRIM_THRESHOLD, 2 * LOSSLESS_EVENT_BUFFER);
	}
	if (selection_needs_preload(&listening->selected))
		listening->settings.flags |= ABI_ROUTES;
	if (options->allocation_interval)
		listening->settings.allocation_interval = options->allocation_interval;
	listening->settings.managed_depth = options->max_depth;
	if (options->wants_crashes)
		crash_offer_ask(listening);
	collector->announcements = announce_socket_open(&listening->settings, error);
	return collector->announcements ? g_steal_pointer(&collector) : NULL;
}

struct listening *agent_collector_listening(struct agent_collector *collector)
{
	return collector->listening;
}

struct announce_socket *agent_collector_socket(struct agent_collector *collector)
{
	return collector->announcements;
}

void agent_collector_close_socket(struct agent_collector *collector)
{
	g_clear_pointer(&collector->announcements, announce_socket_free);
}

void agent_collector_watch_crashes(struct agent_collector *collector, crash_handler *handler,
				   void *data)
{
	collector->on_crash = handler;
	collector->crash_data = data;
}

void agent_collector_set_router(struct agent_collector *collector, agent_router *route, void *data)
{
	collector->route = route;
	collector->route_data = data;
	collector->listening->settings.flags |= ABI_ROUTES;
}

bool agent_collector_has_met_crash_handler(const struct agent_collector *collector)
{
	return collector->has_met_crash_handler ||
	       collector->notices & (ABI_NOTICE_SANITIZER | ABI_NOTICE_CRASHES_OFF);
}

void agent_collector_expect_static_command(struct agent_collector *collector)
{
	collector->notices |= ABI_NOTICE_CHILD_STATIC;
}

gboolean agent_collector_start(struct agent_collector *collector, struct capture *capture,
			       GError **error)
{
	collector->capture = capture;
	collector->start_time = clock_now();
	meeting_start(collector);
	collector->announce_socket_watch = capture_watch(capture, collector->announcements->fd);
	timeline_add(capture->timeline, &collector->source);
	const struct scope *scope = &capture->options->scope;
	if (collector->notices)
		notices_tell(capture, collector->listening, scope->pids[0], collector->notices);
	bool needs_agent = (collector->was_asked || collector->route) && !scope->starts_at_exec &&
			   scope->kind == SCOPE_PROCESSES;
	while (search_run(collector->search) && needs_agent && !collector->agent_count)
		g_usleep(SEARCH_INTERVAL / (SECOND / G_USEC_PER_SEC));
	if (needs_agent && !routing_begin(collector, error))
		return FALSE;
	if (collector->agent_count && !scope->starts_at_exec && !collector->routed->len &&
	    collector->listening->settings.allocation_interval != ABI_DEFAULT_ALLOCATION_INTERVAL)
		capture_note(
			capture,
			"up to 256 KiB of each running thread's first allocations are missing: "
			"only then does it change to this --alloc-interval.\n"
			"Leave that option out, or start the program with `profd record`.");
	if (!needs_agent || collector->agent_count)
		return TRUE;
	if (collector->refusal)
		return collector_fail(error, "%s", collector->refusal);
	return collector_fail(error, "it has no agent to raise events.\n%s",
			      silence_without_agent(capture, &collector->listening->selected));
}

void agent_collector_stop(struct agent_collector *collector)
{
	closing_run(collector->capture, collector->agents);
	collector->is_muted = true;
	for (guint i = 0; i < collector->agents->len; i++) {
		const struct link *link = collector->agents->pdata[i];
		if (link->listener)
			ring_reader_mute(link->listener->reader);
	}
	/* The first finds the last runs, some of which lie after the end of its own advance. */
	capture_drain(collector->capture);
	capture_drain(collector->capture);
	for (guint i = 0; i < collector->agents->len; i++)
		exec_watch(collector->agents->pdata[i], collector->listening);
	search_finish(collector->search);
	routing_end(collector);
	if (collector->was_asked && !collector->event_count &&
	    !(collector->notices & ~ROUTINE_NOTICES) && !collector->has_told_unavailable &&
	    !collector->has_told_unrouted)
		silence_explain(collector->capture, &collector->listening->selected,
				collector->routed->len	 ? AGENTS_ROUTED
				: collector->agent_count ? AGENTS_HEARD
				: collector->refusal	 ? AGENTS_REFUSED
							 : AGENTS_NONE);
	agent_collector_leave(collector);
}

void agent_collector_leave(struct agent_collector *collector)
{
	if (!collector->capture)
		return;
	timeline_remove(collector->capture->timeline, &collector->source);
	drain_set_timer(collector, 0);
	g_clear_handle_id(&collector->announce_socket_watch, g_source_remove);
	g_clear_pointer(&collector->search, search_free);
	g_clear_pointer(&collector->announcements, announce_socket_free);
	while (collector->next < collector->runs->len)
		g_free(collector->runs->pdata[collector->next++]);
	g_ptr_array_set_size(collector->agents, 0);
	collector->capture = NULL;
}

void agent_collector_free(struct agent_collector *collector)
{
	agent_collector_leave(collector);
	g_clear_pointer(&collector->announcements, announce_socket_free);
	g_array_unref(collector->routed);
	g_ptr_array_unref(collector->runs);
	g_ptr_array_unref(collector->agents);
	listening_free(collector->listening);
	g_free(collector->refusal);
	g_free(collector);
}
