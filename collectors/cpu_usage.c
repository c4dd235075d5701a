/* Reads a cgroup's count or the machine's; or adds up those of processes and of what they reaped.
 */
#include "collectors/cpu_usage.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

/* Stands for the time of a child that is none of the recording's, and hides all that is reaped. */
#define UNKNOWN_TIME (UINT64_MAX / 2)

struct member {
	pid_t pid, parent;
	/* On CLOCK_BOOTTIME. Before the first reading, the latest that it can be. */
	uint64_t start_time;
	uint64_t own, reaped;
	unsigned threads;
	bool was_read, is_counted;
};

struct cpu_usage {
	const struct scope *scope;
	struct process_table *table;
	/* A count for the whole scope, and its first value; or NULL. */
	uint64_t (*read_whole)(const struct scope *scope);
	uint64_t first;

	/* With @is_selective the table also has processes that the scope's owner may not see. */
	bool has_members, is_selective;
	struct process_watcher watcher;
	/* Of struct member, oldest first; the set of their pids, and of those that are counted. */
	GArray *members;
	GHashTable *pids, *counted;
	uint64_t start_time, read_time;
	/* What members that are gone had used. It is counted, and will show again in a reaper's. */
	uint64_t counted_before;
	struct cpu_reading reading;
};

static uint64_t clock_tick(void)
{
	return SECOND / sysconf(_SC_CLK_TCK);
}

static uint64_t read_cgroup(const struct scope *scope)
{
	static const char key[] = "usage_usec ";
	g_autofree char *path = g_build_filename(scope->cgroup, "cpu.stat", NULL);
	g_autofree char *text = NULL;
	if (!g_file_get_contents(path, &text, NULL, NULL) || !g_str_has_prefix(text, key))
		return 0;
	return g_ascii_strtoull(text + strlen(key), NULL, 10) * MICROSECOND;
}

/* User, nice and system time. Interrupts are left out, since those of an idle CPU are no task's. */
static uint64_t read_machine(const struct scope *scope)
{
	g_autofree char *text = procfs_read(NULL, "stat");
	char *at = text ? strchr(text, ' ') : NULL;
	uint64_t ticks = 0;
	for (int column = 0; at && column < 3; column++)
		ticks += g_ascii_strtoull(at, &at, 10);
	return ticks * clock_tick();
}

uint64_t cpu_usage_stolen(void)
{
	g_autofree char *text = procfs_read(NULL, "stat");
	char *at = text ? strchr(text, ' ') : NULL;
	uint64_t ticks = 0;
	for (int column = 0; at && column < 8; column++)
		ticks = g_ascii_strtoull(at, &at, 10);
	return ticks * clock_tick();
}

static int compare_age(const void *first, const void *second)
{
	const struct member *a = first, *b = second;
	return (a->start_time > b->start_time) - (a->start_time < b->start_time) ?: a->pid - b->pid;
}

static void add_member(struct cpu_usage *usage, const struct process *process)
{
	struct member member = { .pid = process->pid, .start_time = process->start_time };
	if (g_hash_table_add(usage->pids, GINT_TO_POINTER(process->pid)))
		g_array_append_val(usage->members, member);
}

void cpu_usage_hand_on(struct process_table *table, pid_t pid, pid_t parent, uint64_t time)
{
	struct process *process = process_table_find(table, pid);
	/* Old kernels give a process as its own parent. */
	if (!process || !process->has_ended || parent == pid)
		return;
	struct process *reaper = process_table_find(table, parent);
	/* One with no samples leaves a trace too, since all of them may have been lost. */
	if (!reaper || reaper->has_ended || reaper->unread.ignores_children)
		process->unread.orphaned += MAX(process->unread.sampled, 1);
	else
		cpu_usage_add_sample(reaper, time, process->unread.sampled);
	process->unread.sampled = 0;
}

/* A member may be a zombie, whose own count is yet to be read. */
static void count_orphan(struct cpu_usage *usage, struct process *process)
{
	if (!process->unread.orphaned ||
	    g_hash_table_contains(usage->pids, GINT_TO_POINTER(process->pid)))
		return;
	usage->reading.used += process->unread.orphaned;
	usage->reading.unchecked += process->unread.orphaned;
	process->unread.orphaned = 0;
}

static void on_forgotten(void *data, struct process *process)
{
	struct cpu_usage *usage = data;
	count_orphan(usage, process);
	/* One that leaves the cgroup between two readings will still show in its reaper's count. */
	if (usage->is_selective && !process->has_ended && !process->exec_time)
		add_member(usage, process);
}

static void add_members(struct cpu_usage *usage, bool with_ended)
{
	g_autoptr(GPtrArray) processes = process_table_list(usage->table);
	for (guint i = 0; i < processes->len; i++) {
		const struct process *process = processes->pdata[i];
		if (with_ended || !process->has_ended)
			add_member(usage, process);
	}
	/* A child that was read before its reaper could be in both counts. */
	g_array_sort(usage->members, compare_age);
}

static bool is_counted(const struct cpu_usage *usage, pid_t pid)
{
	return g_hash_table_contains(usage->counted, GINT_TO_POINTER(pid));
}

/* The service's workers run as the owner too, and are never sampled. */
static bool is_owners(const struct cpu_usage *usage, pid_t pid, pid_t parent)
{
	g_autofree char *path = g_strdup_printf("/proc/%d", pid);
	struct stat folder;
	return parent != getppid() && process_table_find(usage->table, pid) &&
	       stat(path, &folder) == 0 && folder.st_uid == usage->scope->owner;
}

/* Whether all that a process has used so far belongs to the recording. */
static bool began_inside(const struct cpu_usage *usage, const struct task_status *status)
{
	return status->start_time + clock_tick() > usage->start_time &&
	       (!usage->is_selective || usage->scope->kind != SCOPE_CGROUP ||
		is_counted(usage, status->parent));
}

static bool is_orphan(const struct cpu_usage *usage, pid_t pid, pid_t parent)
{
	return !is_counted(usage, parent) &&
	       !(usage->scope->starts_at_exec && pid == usage->scope->pids[0]);
}

/* Adds to @own and @reaped what is new. False where the process is gone. */
static bool read_member(const struct cpu_usage *usage, struct member *member, uint64_t *own,
			uint64_t *reaped)
{
	struct task_status status;
	if (!procfs_status(member->pid, 0, &status) || status.start_time > member->start_time)
		return false;
	/* procfs rounds down by up to two ticks, which an orphan's last reading would lose for
	 * good. */
	uint64_t exact =
		is_orphan(usage, member->pid, status.parent) ? clock_cpu_time_of(member->pid) : 0;
	status.cpu_time = MAX(status.cpu_time, exact);
	struct process *process = process_table_find(usage->table, member->pid);
	if (process)
		process->unread =
			(struct unread_time){ .since = clock_now(),
					      .ignores_children = status.ignores_children };
	bool counts = !usage->is_selective || is_owners(usage, member->pid, status.parent);
	if (counts && (member->was_read ? member->is_counted : began_inside(usage, &status))) {
		*own += status.cpu_time - MIN(status.cpu_time, member->own);
		*reaped += status.reaped_cpu_time - MIN(status.reaped_cpu_time, member->reaped);
	}
	*member = (struct member){ .pid = member->pid,
				   .parent = status.parent,
				   .start_time = status.start_time,
				   .own = status.cpu_time,
				   .reaped = status.reaped_cpu_time,
				   .threads = status.threads,
				   .was_read = true,
				   .is_counted = counts };
	if (counts)
		g_hash_table_add(usage->counted, GINT_TO_POINTER(member->pid));
	else
		g_hash_table_remove(usage->counted, GINT_TO_POINTER(member->pid));
	return true;
}

static void read_members(struct cpu_usage *usage)
{
	uint64_t now = clock_now(), own = 0, reaped = 0, gone = 0, gone_threads = 0;
	guint kept = 0;
	bool has_lost_orphan = false;
	/* Those that are gone, and whose time will show in a counted reaper's. */
	g_autoptr(GHashTable) handed_on = g_hash_table_new(NULL, NULL);
	for (guint i = 0; i < usage->members->len; i++) {
		struct member member = g_array_index(usage->members, struct member, i);
		if (read_member(usage, &member, &own, &reaped)) {
			g_array_index(usage->members, struct member, kept++) = member;
			continue;
		}
		g_hash_table_remove(usage->pids, GINT_TO_POINTER(member.pid));
		g_hash_table_remove(usage->counted, GINT_TO_POINTER(member.pid));
		gone_threads += member.is_counted ? member.threads : 0;
		/* An orphan's time must not be taken off that of others' children. */
		if (!is_counted(usage, member.parent) &&
		    !g_hash_table_contains(handed_on, GINT_TO_POINTER(member.parent))) {
			has_lost_orphan |= member.is_counted;
			continue;
		}
		g_hash_table_add(handed_on, GINT_TO_POINTER(member.pid));
		gone = member.is_counted ? gone + member.own + member.reaped : UNKNOWN_TIME;
	}
	g_array_set_size(usage->members, kept);

	/* One that went after its reaper was read shows there at the next reading, or never. */
	reaped -= MIN(reaped, usage->counted_before);
	usage->counted_before = gone - MIN(gone, reaped);
	if (gone_threads && (usage->counted_before || !reaped || has_lost_orphan))
		usage->reading.doubt += (now - usage->read_time) *
					MIN(gone_threads, (uint64_t)g_get_num_processors());
	usage->reading.used += own + reaped - MIN(gone, reaped);
	usage->reading.used_while_known += own;
	usage->read_time = now;
}

struct cpu_usage *cpu_usage_new(const struct scope *scope, struct process_table *table,
				bool by_process)
{
	struct cpu_usage *usage = g_new(struct cpu_usage, 1);
	*usage = (struct cpu_usage){
		.scope = scope,
		.table = table,
		.members = g_array_new(FALSE, FALSE, sizeof(struct member)),
		.is_selective = scope->is_for_owner && scope->kind != SCOPE_PROCESSES,
		.watcher = { .forgotten = on_forgotten, .data = usage },
		.pids = g_hash_table_new(NULL, NULL),
		.counted = g_hash_table_new(NULL, NULL),
		.start_time = clock_read(CLOCK_BOOTTIME),
	};
	/* A cgroup's count and the machine's have other users' time in them. */
	if (!usage->is_selective && scope->kind == SCOPE_CGROUP)
		usage->read_whole = read_cgroup;
	else if (!usage->is_selective && !by_process && scope->kind == SCOPE_ALL &&
		 !procfs_pid_namespace())
		usage->read_whole = read_machine;
	else
		process_table_watch(table, &usage->watcher);
	usage->has_members = by_process || !usage->read_whole;

	if (usage->has_members) {
		add_members(usage, true);
		guint count = usage->members->len;
		read_members(usage);
		/* Or all the life of one that was reaped meanwhile would count as new. */
		if (usage->members->len < count)
			read_members(usage);
	}
	if (usage->read_whole)
		usage->first = usage->read_whole(scope);
	usage->reading = (struct cpu_reading){ .step = clock_tick(),
					       .is_sampled = usage->read_whole == read_machine };
	return usage;
}

void cpu_usage_free(struct cpu_usage *usage)
{
	process_table_unwatch(usage->table, &usage->watcher);
	g_array_unref(usage->members);
	g_hash_table_unref(usage->counted);
	g_hash_table_unref(usage->pids);
	g_free(usage);
}

struct cpu_reading cpu_usage_complete(struct cpu_usage *usage)
{
	if (usage->read_whole)
		return usage->reading;
	g_autoptr(GPtrArray) processes = process_table_list(usage->table);
	for (guint i = 0; i < processes->len; i++)
		count_orphan(usage, processes->pdata[i]);
	return usage->reading;
}

struct cpu_reading cpu_usage_read(struct cpu_usage *usage)
{
	uint64_t before = usage->reading.used;
	uint64_t count = usage->read_whole ? usage->read_whole(usage->scope) : 0;
	if (usage->has_members) {
		add_members(usage, false);
		read_members(usage);
	}
	/* A cgroup that was removed has no count. */
	if (usage->read_whole)
		usage->reading.used = MAX(before, count - MIN(count, usage->first));
	return cpu_usage_complete(usage);
}
