/* Reads a cgroup's count or the machine's; or adds up those of processes and of what they reaped.
 */
#include "collectors/process/cpu_usage.h"

#include <unistd.h>

#include "collectors/clock.h"

struct member {
	pid_t pid;
	/* On CLOCK_BOOTTIME. Before the first reading, the latest that it can be. */
	uint64_t start_time;
	uint64_t own, reaped;
	unsigned threads;
	bool was_read;
};

struct cpu_usage {
	const struct scope *scope;
	struct process_table *table;
	/* A count for the whole scope, and its first value; or NULL. */
	uint64_t (*read_whole)(const struct scope *scope);
	uint64_t first;

	bool has_members;
	/* Of struct member, oldest first; and the set of their pids. */
	GArray *members;
	GHashTable *pids;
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

static void add_members(struct cpu_usage *usage, bool with_ended)
{
	g_autoptr(GPtrArray) processes = process_table_list(usage->table);
	for (guint i = 0; i < processes->len; i++) {
		const struct process *process = processes->pdata[i];
		struct member member = { .pid = process->pid, .start_time = process->start_time };
		if ((with_ended || !process->has_ended) &&
		    g_hash_table_add(usage->pids, GINT_TO_POINTER(process->pid)))
			g_array_append_val(usage->members, member);
	}
	/* A child that was read before its reaper could be in both counts. */
	g_array_sort(usage->members, compare_age);
}

/* Adds to @own and @reaped what is new. False where the process is gone. */
static bool read_member(const struct cpu_usage *usage, struct member *member, uint64_t *own,
			uint64_t *reaped)
{
	struct task_status status;
	if (!procfs_status(member->pid, 0, &status) || status.start_time > member->start_time)
		return false;
	if (member->was_read || status.start_time + clock_tick() > usage->start_time) {
		*own += status.cpu_time - MIN(status.cpu_time, member->own);
		*reaped += status.reaped_cpu_time - MIN(status.reaped_cpu_time, member->reaped);
	}
	*member = (struct member){ member->pid,	    status.start_time,
				   status.cpu_time, status.reaped_cpu_time,
				   status.threads,  true };
	return true;
}

static void read_members(struct cpu_usage *usage)
{
	uint64_t now = clock_now(), own = 0, reaped = 0, gone = 0, gone_threads = 0;
	guint kept = 0;
	for (guint i = 0; i < usage->members->len; i++) {
		struct member member = g_array_index(usage->members, struct member, i);
		if (read_member(usage, &member, &own, &reaped)) {
			g_array_index(usage->members, struct member, kept++) = member;
			continue;
		}
		g_hash_table_remove(usage->pids, GINT_TO_POINTER(member.pid));
		gone += member.own + member.reaped;
		gone_threads += member.threads;
	}
	g_array_set_size(usage->members, kept);

	/* One that went after its reaper was read shows there at the next reading, or never. */
	reaped -= MIN(reaped, usage->counted_before);
	usage->counted_before = gone - MIN(gone, reaped);
	if (gone_threads && (usage->counted_before || !reaped))
		usage->reading.doubt += (now - usage->read_time) *
					MIN(gone_threads, (uint64_t)g_get_num_processors());
	usage->reading.used += own + reaped - MIN(gone, reaped);
	usage->reading.used_while_known += own;
	usage->read_time = now;
}

struct cpu_usage *cpu_usage_new(const struct scope *scope, struct process_table *table,
				bool by_process)
{
	/* Those of other users would count too. */
	if (scope->is_for_owner && scope->kind != SCOPE_PROCESSES)
		return NULL;
	struct cpu_usage *usage = g_new(struct cpu_usage, 1);
	*usage = (struct cpu_usage){
		.scope = scope,
		.table = table,
		.members = g_array_new(FALSE, FALSE, sizeof(struct member)),
		.pids = g_hash_table_new(NULL, NULL),
		.start_time = clock_read(CLOCK_BOOTTIME),
	};
	if (scope->kind == SCOPE_CGROUP)
		usage->read_whole = read_cgroup;
	else if (!by_process && scope->kind == SCOPE_ALL && !procfs_pid_namespace())
		usage->read_whole = read_machine;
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
	g_array_unref(usage->members);
	g_hash_table_unref(usage->pids);
	g_free(usage);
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
	return usage->reading;
}
