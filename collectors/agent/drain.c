/* Each pass also looks for new agents, and at what the known ones have to tell. */
#include "collectors/agent/drain.h"

#include "collectors/agent/exec_watch.h"
#include "collectors/agent/meeting.h"
#include "collectors/agent/notices.h"
#include "collectors/agent/routing.h"
#include "collectors/agent/sandbox_watch.h"
#include "collectors/agent/search.h"

/* Busy agents are drained often, which keeps their memory small and in the cache. */
#define BUSY_BYTES (128 << 10)
#define BUSY_INTERVAL_MS 2
#define IDLE_INTERVAL_MS 25
/* How long the record of an announcer's fork may take to arrive. */
#define PROOF_TIME SECOND
#define SANDBOX_INTERVAL SECOND

static void note_full_table(struct link *link)
{
	if (!link->is_target || link->has_noted_full_table ||
	    !link->listener->memory.control->header.state_dropped)
		return;
	link->has_noted_full_table = true;
	capture_note(link->capture,
		     "the state table of pid %d is full, so names, code and labels from "
		     "before the recording may be missing.\nRecord it from its start.",
		     link->pid);
}

static void take_notices(struct link *link)
{
	struct agent_collector *collector = link->collector;
	uint32_t fresh = link->listener->memory.control->header.notices & ~collector->notices;
	if (!fresh || !link->is_target)
		return;
	if (fresh & ABI_NOTICE_CHILDREN_OF_GO)
		search_hear_of_go(collector->search, link->pid);
	fresh &= ~ABI_NOTICE_CHILDREN_OF_GO;
	collector->notices |= fresh;
	notices_tell(collector->capture, collector->listening, link->pid, fresh);
}

static size_t drain_agent(struct link *link)
{
	if (!link->listener)
		return 0;
	bool is_stranger = !link_check_target(link) && clock_now() - link->since > PROOF_TIME;
	/* Until the timeline has reached its fork, its losses could not be counted. */
	bool is_last = link->is_target && !listener_has_writer(link->listener);
	link->listener->reader->holds_losses = !link->is_target;
	link_renew_names(link);
	size_t size = ring_reader_drain(link->listener->reader);
	note_full_table(link);
	take_notices(link);
	routing_watch(link);
	if (link->is_target && clock_now() - link->sandbox_time > SANDBOX_INTERVAL) {
		link->sandbox_time = clock_now();
		sandbox_watch(link->listener->fd, link->pid, false);
	}
	meeting_look_for_crash(link->collector, link);
	if (is_last || is_stranger)
		g_clear_pointer(&link->listener, listener_free);
	return size;
}

static gboolean on_timer(void *capture)
{
	capture_drain(capture);
	return G_SOURCE_CONTINUE;
}

void drain_set_timer(struct agent_collector *collector, guint interval_ms)
{
	if (collector->interval_ms == interval_ms)
		return;
	g_clear_handle_id(&collector->timer, g_source_remove);
	collector->interval_ms = interval_ms;
	if (interval_ms)
		collector->timer = g_timeout_add(interval_ms, on_timer, collector->capture);
}

static void drain(struct agent_collector *collector)
{
	g_ptr_array_remove_range(collector->runs, 0, collector->next);
	collector->next = 0;
	meeting_take_announcements(collector);
	if (!collector->is_muted && clock_now() - collector->search_time > SEARCH_INTERVAL) {
		collector->search_time = clock_now();
		search_run(collector->search);
	}

	size_t size = 0;
	for (guint i = 0; i < collector->agents->len;) {
		struct link *link = collector->agents->pdata[i];
		size += drain_agent(link);
		exec_watch(link, collector->listening);
		if (link->listener || link->waiting || link->allocator)
			i++;
		else
			g_ptr_array_remove_index_fast(collector->agents, i);
	}
	/* The sort is stable, so a thread's runs keep their order. */
	g_ptr_array_sort(collector->runs, run_compare_times);
	bool was_busy = collector->interval_ms == BUSY_INTERVAL_MS;
	drain_set_timer(collector, size > (was_busy ? BUSY_BYTES / 16 : BUSY_BYTES)
					   ? BUSY_INTERVAL_MS
				   : collector->agents->len ? IDLE_INTERVAL_MS
							    : 0);
}

/* A peek that follows no delivery begins an advance, whose end was read from the clock before. */
bool drain_peek(struct timeline_source *source, uint64_t *time)
{
	struct agent_collector *collector = (struct agent_collector *)source;
	if (!collector->has_just_delivered)
		drain(collector);
	collector->has_just_delivered = false;
	if (collector->next == collector->runs->len)
		return false;
	*time = ((const struct run *)collector->runs->pdata[collector->next])->time;
	return true;
}

void drain_deliver(struct timeline_source *source)
{
	struct agent_collector *collector = (struct agent_collector *)source;
	g_autofree struct run *run = collector->runs->pdata[collector->next++];
	struct link *link = run->owner;
	collector->event_count += link_deliver(link, run);
	collector->has_told_unavailable |= link->has_told_unavailable;
	link->waiting--;
	collector->has_just_delivered = true;
}
