/* Finds agents, drains them, and offers their runs to the timeline in order of time. */
#include "collectors/agent/agent_collector.h"

#include <malloc.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/failure.h"
#include "collectors/agent/announce_socket.h"
#include "collectors/agent/closing.h"
#include "collectors/agent/crash_offer.h"
#include "collectors/agent/exec_watch.h"
#include "collectors/agent/link.h"
#include "collectors/agent/notices.h"
#include "collectors/agent/sandbox_watch.h"
#include "collectors/agent/search.h"
#include "collectors/agent/silence.h"
#include "stacks/runtimes/managed/store.h"

/* Busy agents are drained often, which keeps their memory small and in the cache. */
#define BUSY_BYTES (128 << 10)
#define BUSY_INTERVAL_MS 2
#define IDLE_INTERVAL_MS 25
#define SEARCH_INTERVAL (90 * MILLISECOND)
/* How long the record of an announcer's fork may take to arrive. */
#define PROOF_TIME SECOND
#define SANDBOX_INTERVAL SECOND
/* Any Python has one of these, which is no reason for a lack of events. */
#define ROUTINE_NOTICES (ABI_NOTICE_PYTHON_ARENAS | ABI_NOTICE_PYTHON_HEAP_UNSEEN)

struct agent_collector {
	struct timeline_source source;
	bool was_asked;
	struct listening *listening;
	struct announce_socket *announcements;

	struct capture *capture;
	struct search *search;
	guint announce_socket_watch, timer, interval_ms;
	uint64_t start_time, search_time;
	/* Of struct link. */
	GPtrArray *agents;
	/* Of struct run, in order of time from @next on. */
	GPtrArray *runs;
	guint next;
	bool has_just_delivered, is_muted, has_told_unavailable;
	uint64_t agent_count, event_count;
	/* Why an agent could not be reached. Kept for the start's error, and later a note. */
	char *refusal;
	crash_handler *on_crash;
	void *crash_data;
	bool has_met_crash_handler;
	/* Each is told once, of the first process that has it. */
	uint32_t notices;
};

static void take_run(void *data, struct run *run)
{
	struct link *link = data;
	run->owner = link;
	link->waiting++;
	g_ptr_array_add(link->collector->runs, run);
}

static void count_loss(void *data, const char *cause, uint64_t count)
{
	struct link *link = data;
	if (link_check_target(link))
		capture_count_loss(link->capture, LOST_EVENTS, cause, count);
}

static void link_free(void *data)
{
	struct link *link = data;
	g_clear_pointer(&link->listener, listener_free);
	g_clear_pointer(&link->catalogue, catalogue_unref);
	g_clear_pointer(&link->main_thread, thread_unref);
	g_clear_pointer(&link->allocator, thread_unref);
	g_clear_pointer(&link->tids, g_hash_table_unref);
	g_free(link);
}

static void refuse(struct agent_collector *collector, pid_t pid, const char *reason)
{
	g_free(collector->refusal);
	collector->refusal = g_strdup_printf("the agent in pid %d %s", pid, reason);
	capture_note(collector->capture, "%s", collector->refusal);
}

static bool is_new(const struct agent_collector *collector, ino_t inode)
{
	for (guint i = 0; i < collector->agents->len; i++) {
		const struct link *link = collector->agents->pdata[i];
		if (link->listener && link->inode == inode)
			return false;
	}
	return true;
}

static void look_for_crash(struct agent_collector *collector, const struct link *link)
{
	if (!collector->on_crash || !link->is_target)
		return;
	collector->has_met_crash_handler |= crash_offer_is_possible(link->listener);
	if (crash_offer_is_made(link->listener))
		collector->on_crash(collector->crash_data, link->pid, link->listener);
}

static void add_agent(struct agent_collector *collector, pid_t pid, int fd, int slot,
		      bool is_target)
{
	struct link *link = g_new(struct link, 1);
	*link = (struct link){
		.collector = collector,
		.capture = collector->capture,
		.pid = pid,
		.is_target = is_target,
		.since = clock_now(),
		.sandbox_time = clock_now(),
		.salt = (uint64_t)g_random_int() << 32 | g_random_int(),
		.names_generation = managed_store_generation(collector->capture->stacks.managed),
	};
	/* Before it has a listener, for whom it might map more memory. */
	if (slot < 0 && is_target)
		sandbox_watch(fd, pid, true);
	g_autoptr(GError) error = NULL;
	link->listener = listener_open(
		fd, slot, collector->listening, slot >= 0 ? collector->start_time : link->since,
		&(struct ring_handler){ take_run, count_loss, link }, &error);
	if (!link->listener) {
		if (link_check_target(link))
			refuse(collector, pid, error->message);
		link_free(link);
		return;
	}
	struct stat status;
	link->inode = fstat(fd, &status) == 0 ? status.st_ino : 0;
	link->catalogue = catalogue_ref(link->listener->memory.catalogue);
	link->selected = link->listener->selected;
	link->start_time = link->listener->reader->since;
	search_hear(collector->search, pid, link->start_time);
	link->own_pid = link->listener->own_pid;
	link->tids = link->own_pid == pid ? NULL : g_hash_table_new(NULL, NULL);
	if (collector->is_muted)
		ring_reader_mute(link->listener->reader);
	if (is_target && !collector->capture->has_process_records)
		link_read_process(link);
	look_for_crash(collector, link);
	g_ptr_array_add(collector->agents, link);
	collector->agent_count++;
}

/* Without the kernel's records a short child is never seen, so its user or parent speaks for it. */
static void on_announcement(void *data, const struct ucred *sender, int fd, int slot)
{
	struct agent_collector *collector = data;
	struct capture *capture = collector->capture;
	struct task_status status;
	bool is_target = !capture->has_process_records &&
			 (sender->uid == geteuid() ||
			  (procfs_status(sender->pid, sender->pid, &status) &&
			   process_table_find(capture->processes, status.parent)));
	add_agent(collector, sender->pid, fd, slot, is_target);
}

static void take_announcements(struct agent_collector *collector)
{
	bool had_missed = collector->announcements->has_missed;
	announce_socket_read(collector->announcements, on_announcement, collector);
	if (!had_missed && collector->announcements->has_missed)
		capture_note(collector->capture,
			     "some processes' events are missing: profd had no descriptors left to "
			     "hear their agents.\nRaise the limit with `ulimit -n`.");
}

static bool is_linked(void *data, pid_t pid)
{
	const struct agent_collector *collector = data;
	for (guint i = 0; i < collector->agents->len; i++) {
		const struct link *link = collector->agents->pdata[i];
		if (link->listener && link->pid == pid)
			return true;
	}
	return false;
}

static void on_found(void *data, pid_t pid, enum agent_search result, int fd)
{
	struct agent_collector *collector = data;
	/* An agent can be found only after its announcement, which may be waiting. */
	take_announcements(collector);
	struct stat status;
	if (result == AGENT_FOUND && fstat(fd, &status) == 0 && is_new(collector, status.st_ino))
		add_agent(collector, pid, fd, -1, true);
	else if (result == AGENT_FOUND)
		close(fd);
	else if (!is_linked(collector, pid))
		refuse(collector, pid, silence_reason(result));
}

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

static void on_child_of_go(void *data, pid_t parent)
{
	struct agent_collector *collector = data;
	notices_tell(collector->capture, collector->listening, parent,
		     ABI_NOTICE_CHILDREN_OF_GO & ~collector->notices);
	collector->notices |= ABI_NOTICE_CHILDREN_OF_GO;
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
	if (link->is_target && clock_now() - link->sandbox_time > SANDBOX_INTERVAL) {
		link->sandbox_time = clock_now();
		sandbox_watch(link->listener->fd, link->pid, false);
	}
	look_for_crash(link->collector, link);
	if (is_last || is_stranger)
		g_clear_pointer(&link->listener, listener_free);
	return size;
}

static gboolean on_timer(void *capture)
{
	capture_drain(capture);
	return G_SOURCE_CONTINUE;
}

static void set_timer(struct agent_collector *collector, guint interval_ms)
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
	take_announcements(collector);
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
	set_timer(collector, size > (was_busy ? BUSY_BYTES / 16 : BUSY_BYTES) ? BUSY_INTERVAL_MS
			     : collector->agents->len			      ? IDLE_INTERVAL_MS
									      : 0);
}

/* A peek that follows no delivery begins an advance, whose end was read from the clock before. */
static bool peek(struct timeline_source *source, uint64_t *time)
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

static void deliver(struct timeline_source *source)
{
	struct agent_collector *collector = (struct agent_collector *)source;
	g_autofree struct run *run = collector->runs->pdata[collector->next++];
	struct link *link = run->owner;
	collector->event_count += link_deliver(link, run);
	collector->has_told_unavailable |= link->has_told_unavailable;
	link->waiting--;
	collector->has_just_delivered = true;
}

struct agent_collector *agent_collector_open(const struct event_options *options, GError **error)
{
	g_autoptr(agent_collector) collector = g_new(struct agent_collector, 1);
	*collector = (struct agent_collector){
		.source = { peek, deliver },
		.listening = listening_new(options->list ?: DEFAULT_EVENTS),
		.agents = g_ptr_array_new_with_free_func(link_free),
		.runs = g_ptr_array_new(),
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
	collector->search =
		search_new(capture, &(struct search_handler){ is_linked, on_found, on_child_of_go,
							      collector });
	collector->announce_socket_watch = capture_watch(capture, collector->announcements->fd);
	timeline_add(capture->timeline, &collector->source);
	const struct scope *scope = &capture->options->scope;
	if (collector->notices)
		notices_tell(capture, collector->listening, scope->pids[0], collector->notices);
	bool needs_agent =
		collector->was_asked && !scope->starts_at_exec && scope->kind == SCOPE_PROCESSES;
	while (search_run(collector->search) && needs_agent && !collector->agent_count)
		g_usleep(SEARCH_INTERVAL / (SECOND / G_USEC_PER_SEC));
	if (collector->agent_count && !scope->starts_at_exec &&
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
	if (collector->was_asked && !collector->event_count &&
	    !(collector->notices & ~ROUTINE_NOTICES) && !collector->has_told_unavailable)
		silence_explain(collector->capture, &collector->listening->selected,
				collector->agent_count ? AGENTS_HEARD
				: collector->refusal   ? AGENTS_REFUSED
						       : AGENTS_NONE);
	agent_collector_leave(collector);
}

void agent_collector_leave(struct agent_collector *collector)
{
	if (!collector->capture)
		return;
	timeline_remove(collector->capture->timeline, &collector->source);
	set_timer(collector, 0);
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
	g_ptr_array_unref(collector->runs);
	g_ptr_array_unref(collector->agents);
	listening_free(collector->listening);
	g_free(collector->refusal);
	g_free(collector);
}
