/* BPF credits an event to the thread that is running. That is wrong for one that an interrupt or an
 * earlier thread has brought about, and would tell a user of others' work. */
#include "daemon/control/user_events.h"

#include "daemon/control/wire.h"

/* Each fires only in a thread's own system call, fault or switch, and for that thread's sake. */
static const char *const user_tracepoints[] = {
	"btrfs:btrfs_sync_file",
	"compaction:mm_compaction_try_to_compact_pages",
	"exceptions:page_fault_user",
	"ext4:ext4_sync_file_enter",
	"filelock:fcntl_setlk",
	"filemap:mm_filemap_add_to_page_cache",
	"io_uring:io_uring_cqring_wait",
	"io_uring:io_uring_submit_req",
	"raw_syscalls:*",
	"sched:sched_process_exec",
	"sched:sched_process_exit",
	"sched:sched_process_fork",
	"sched:sched_process_wait",
	"sched:sched_switch",
	"signal:signal_deliver",
	"syscalls:*",
	"task:task_newtask",
	"task:task_rename",
	"vmscan:mm_vmscan_direct_reclaim_begin",
	"vmscan:mm_vmscan_memcg_reclaim_begin",
	"writeback:balance_dirty_pages",
	"xfs:xfs_file_fsync",
	NULL,
};

bool user_events_have_tracepoint(const char *name)
{
	g_autofree char *lower = g_ascii_strdown(name, -1);
	for (const char *const *glob = user_tracepoints; *glob; glob++)
		if (g_pattern_match_simple(*glob, lower))
			return true;
	return false;
}

gboolean user_events_check(const struct kernel_event *event, GError **error)
{
	if (event->kind == KERNEL_EVENT_HARDWARE || event->counts_time)
		return refuse_as(
			FORBIDDEN, error,
			"the service gives no %s, which would count other users' work too.\n"
			"Run with sudo, or without --socket at kernel.perf_event_paranoid=2.",
			event->name);
	return event->kind != KERNEL_EVENT_TRACEPOINT || user_events_have_tracepoint(event->name) ||
	       refuse_as(FORBIDDEN, error,
			 "the service gives only tracepoints that fire for your own work, and not "
			 "%s.\n"
			 "Run with sudo, or choose one that `profd events tracepoint` lists.",
			 event->name);
}
