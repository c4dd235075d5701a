/* Takes a slot in each agent, once, however it was met. */
#include "collectors/agent/meeting.h"

#include <sys/stat.h>
#include <unistd.h>

#include "collectors/agent/announce_socket.h"
#include "collectors/agent/crash_offer.h"
#include "collectors/agent/earlier_mappings.h"
#include "collectors/agent/notices.h"
#include "collectors/agent/sandbox_watch.h"
#include "collectors/agent/search.h"
#include "collectors/agent/silence.h"
#include "stacks/runtimes/managed/store.h"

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

void meeting_free_link(void *data)
{
	struct link *link = data;
	g_clear_pointer(&link->listener, listener_free);
	g_clear_pointer(&link->catalogue, catalogue_unref);
	g_clear_pointer(&link->main_thread, thread_unref);
	g_clear_pointer(&link->allocator, thread_unref);
	g_clear_pointer(&link->earlier_mappings, g_array_unref);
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

void meeting_look_for_crash(struct agent_collector *collector, const struct link *link)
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
		meeting_free_link(link);
		return;
	}
	struct stat status;
	link->inode = fstat(fd, &status) == 0 ? status.st_ino : 0;
	link->catalogue = catalogue_ref(link->listener->memory.catalogue);
	link->selected = link->listener->selected;
	link->start_time = link->listener->reader->since;
	earlier_mappings_read(link, slot < 0);
	search_hear(collector->search, pid, link->start_time);
	link->own_pid = link->listener->own_pid;
	link->tids = link->own_pid == pid ? NULL : g_hash_table_new(NULL, NULL);
	if (collector->is_muted)
		ring_reader_mute(link->listener->reader);
	if (is_target && !collector->capture->has_process_records)
		link_read_process(link);
	meeting_look_for_crash(collector, link);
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

void meeting_take_announcements(struct agent_collector *collector)
{
	bool had_missed = collector->announcements->has_missed;
	announce_socket_read(collector->announcements, on_announcement, collector);
	if (!had_missed && collector->announcements->has_missed)
		capture_note(collector->capture,
			     "some processes' events are missing: profd had no descriptors left to "
			     "hear their agents.\nRaise the limit with `ulimit -n`.");
}

bool meeting_is_linked(const struct agent_collector *collector, pid_t pid)
{
	for (guint i = 0; i < collector->agents->len; i++) {
		const struct link *link = collector->agents->pdata[i];
		if (link->listener && link->pid == pid)
			return true;
	}
	return false;
}

static bool is_linked(void *collector, pid_t pid)
{
	return meeting_is_linked(collector, pid);
}

static void on_found(void *data, pid_t pid, enum agent_search result, int fd)
{
	struct agent_collector *collector = data;
	/* An agent can be found only after its announcement, which may be waiting. */
	meeting_take_announcements(collector);
	struct stat status;
	if (result == AGENT_FOUND && fstat(fd, &status) == 0 && is_new(collector, status.st_ino))
		add_agent(collector, pid, fd, -1, true);
	else if (result == AGENT_FOUND)
		close(fd);
	else if (!is_linked(collector, pid))
		refuse(collector, pid, silence_reason(result));
}

static void on_child_of_go(void *data, pid_t parent)
{
	struct agent_collector *collector = data;
	notices_tell(collector->capture, collector->listening, parent,
		     ABI_NOTICE_CHILDREN_OF_GO & ~collector->notices);
	collector->notices |= ABI_NOTICE_CHILDREN_OF_GO;
}

void meeting_start(struct agent_collector *collector)
{
	collector->search = search_new(
		collector->capture,
		&(struct search_handler){ is_linked, on_found, on_child_of_go, collector });
}
