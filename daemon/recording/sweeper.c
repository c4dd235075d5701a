/* Follows /tmp, and the working folders of the command's runtimes, through inotify. */
#include "daemon/recording/sweeper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/detached_process.h"

#define CHECK_INTERVAL_MS 1000
/* After a process's exit, the recording still has to read its map. */
#define GRACE (10 * SECOND)

/* As the sweeper has them. The lifeline closes when profd ends. */
enum { NEWS, LIFELINE, DESCRIPTOR_COUNT };

struct member {
	pid_t pid;
	uint64_t start_time, exit_time;
	bool has_own_map;
	/* A runtime that writes logs for profd's sake, and the folder that it started in; or NULL.
	 */
	const struct runtime *logger;
	int folder;
};

struct sweeper {
	runtime_set prepared;
	char *mark;
	uint64_t start_time;
	/* Of struct member, by pid. */
	GHashTable *members;
	bool is_alone;
};

static bool lives(const struct member *member)
{
	struct task_status status;
	return procfs_status(member->pid, 0, &status) && status.start_time == member->start_time &&
	       (status.state != 'Z' || procfs_live_thread(member->pid));
}

static void remove_logs(void *unused, void *data, void *unused_too)
{
	const struct member *member = data;
	if (!member->logger)
		return;
	g_autofree char *folder = g_strdup_printf("/proc/self/fd/%d", member->folder);
	member->logger->remove_logs(folder, member->pid);
}

static void remove_map(const struct member *member)
{
	g_autofree char *path = g_strdup_printf("/tmp/perf-%d.map", member->pid);
	if (member->has_own_map)
		unlink(path);
}

static void member_free(void *data)
{
	struct member *member = data;
	descriptor_close(&member->folder);
	g_free(member);
}

/* Each worker of Node.js starts a log of its own, so the folder stays under watch. */
static void watch_logs(struct member *member, const struct runtime *runtime)
{
	g_autofree char *folder = g_strdup_printf("/proc/%d/cwd", member->pid);
	member->logger = runtime;
	member->folder = open(folder, O_PATH | O_CLOEXEC);
	inotify_add_watch(NEWS, folder, IN_CREATE);
	remove_logs(NULL, member, NULL);
}

/* Returns the member, or NULL where @pid is not the command's. */
static struct member *examine(struct sweeper *sweeper, pid_t pid)
{
	struct task_status status;
	if (!procfs_status(pid, 0, &status) || status.start_time < sweeper->start_time)
		return NULL;
	struct invocation *invocation = invocation_read(pid, false);
	struct member *member = NULL;
	if (invocation && g_strcmp0(g_environ_getenv(invocation->environment, SWEEPER_VARIABLE),
				    sweeper->mark) == 0) {
		member = g_new(struct member, 1);
		*member = (struct member){ .pid = pid,
					   .start_time = status.start_time,
					   .folder = -1 };
		g_hash_table_insert(sweeper->members, GINT_TO_POINTER(pid), member);
		const struct runtime *runtime = runtime_of_pid(pid);
		bool is_prepared = runtime_set_has(sweeper->prepared, runtime);
		member->has_own_map =
			is_prepared && runtime->is_map_ours && runtime->is_map_ours(invocation);
		if (is_prepared && runtime->are_logs_ours && runtime->are_logs_ours(invocation))
			watch_logs(member, runtime);
	}
	invocation_unref(invocation);
	return member;
}

static void take_news(struct sweeper *sweeper)
{
	char news[1 << 14] __attribute__((aligned(__alignof__(struct inotify_event))));
	ssize_t size = read(NEWS, news, sizeof(news));
	const struct inotify_event *event;
	for (const char *at = news; at < news + size; at += sizeof(*event) + event->len) {
		event = (const struct inotify_event *)at;
		const char *name = event->len ? event->name : "";
		if (g_str_has_suffix(name, ".log"))
			g_hash_table_foreach(sweeper->members, remove_logs, NULL);
		if (!g_pattern_match_simple("perf-*.map", name))
			continue;
		pid_t pid = (pid_t)g_ascii_strtoll(name + strlen("perf-"), NULL, 10);
		/* A JVM writes its map as it exits. */
		const struct member *member =
			examine(sweeper, pid)
				?: g_hash_table_lookup(sweeper->members, GINT_TO_POINTER(pid));
		if (member && sweeper->is_alone)
			remove_map(member);
	}
}

static gboolean sweep(void *unused, void *data, void *all)
{
	struct member *member = data;
	const struct sweeper *sweeper = all;
	if (!member->exit_time && !lives(member)) {
		member->exit_time = clock_now();
		remove_logs(NULL, member, NULL);
		member->logger = NULL;
		descriptor_close(&member->folder);
	}
	bool is_done = member->exit_time && clock_now() > member->exit_time + GRACE;
	if (is_done || sweeper->is_alone)
		remove_map(member);
	return is_done || (member->exit_time && sweeper->is_alone);
}

/* Returns a descriptor that becomes readable when one of the command's processes exits, or -1. */
static int find_members(struct sweeper *sweeper)
{
	g_autoptr(GArray) pids = procfs_list_processes();
	int exit_notice = -1;
	for (guint i = 0; i < pids->len; i++) {
		const struct member *member = examine(sweeper, g_array_index(pids, pid_t, i));
		if (member && exit_notice < 0)
			exit_notice = (int)syscall(SYS_pidfd_open, member->pid, 0);
	}
	return exit_notice;
}

static void run(void *data)
{
	struct sweeper *sweeper = data;
	sweeper->members = g_hash_table_new_full(NULL, NULL, NULL, member_free);
	struct pollfd sources[] = { { NEWS, POLLIN, 0 }, { LIFELINE, POLLIN, 0 } };
	uint64_t sweep_time = 0;
	while (sources[1].fd >= 0 && poll(sources, 2, CHECK_INTERVAL_MS) >= 0) {
		if (sources[0].revents)
			take_news(sweeper);
		if (sources[1].revents) {
			sweeper->is_alone = true;
			close(sources[1].fd);
			sources[1].fd = find_members(sweeper);
			/* The first search misses a process that is in the middle of an exec. */
			if (sources[1].fd < 0)
				sources[1].fd = find_members(sweeper);
		} else if (clock_now() < sweep_time) {
			continue;
		}
		g_hash_table_foreach_remove(sweeper->members, sweep, sweeper);
		sweep_time = clock_now() + CHECK_INTERVAL_MS * MILLISECOND;
	}
}

bool sweeper_start(struct launch *launch, runtime_set prepared)
{
	if (!runtimes_leave_files(prepared))
		return true;
	struct task_status own = { 0 };
	procfs_status(getpid(), 0, &own);
	g_autofree char *mark = g_strdup_printf("%d", getpid());
	struct sweeper sweeper = { prepared, mark, own.start_time, NULL, false };
	int news = inotify_init1(IN_CLOEXEC), ends[2] = { -1, -1 };
	/* profd keeps its end of the lifeline for good. */
	bool is_started = news >= 0 && inotify_add_watch(news, "/tmp", IN_CREATE) >= 0 &&
			  pipe2(ends, O_CLOEXEC) == 0 &&
			  detached_start("profd-sweeper", (int[]){ news, ends[0] },
					 DESCRIPTOR_COUNT, run, &sweeper);
	int cause = errno;
	close(news);
	close(ends[0]);
	launch_set(launch, SWEEPER_VARIABLE, mark);
	errno = cause;
	return is_started;
}
