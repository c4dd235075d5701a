/* Opens inherited timers on threads that come and go meanwhile. */
#include "collectors/perf/task_timers.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "stacks/target/scope.h"

/* A thread still missing after these was started by one that had no timer yet, each time. */
#define MOST_PASSES 3

struct task_timers {
	GArray *events;
	struct perf_event_attr attr;
	const struct scope *scope;
	const struct perf_rings *rings;
	/* By an event's id, which its heirs' samples carry too: the tid that it was opened on. */
	GHashTable *owners;
	/* By CPU and tid: the owner of the timers whose samples count. NULL where none can have
	 * two. */
	GHashTable *chosen_owners;
};

void task_timers_free(struct task_timers *timers)
{
	g_array_unref(timers->events);
	g_hash_table_unref(timers->owners);
	g_clear_pointer(&timers->chosen_owners, g_hash_table_unref);
	g_free(timers);
}

static int open_thread(struct task_timers *timers, pid_t tid, const GArray *cpus)
{
	guint first = timers->events->len;
	int failure = cpu_events_open(timers->events, cpus, &timers->attr, tid, 0);
	for (guint i = first; i < timers->events->len; i++) {
		const struct cpu_event *event = &g_array_index(timers->events, struct cpu_event, i);
		uint64_t id = 0;
		ioctl(event->descriptor, PERF_EVENT_IOC_ID, &id);
		g_hash_table_insert(timers->owners, GSIZE_TO_POINTER(id), GINT_TO_POINTER(tid));
		perf_rings_connect(timers->rings, event);
	}
	return failure == ESRCH ? 0 : failure;
}

static bool is_named_in(const struct scope *scope, pid_t pid)
{
	for (unsigned i = 0; i < scope->pid_count; i++)
		if (scope->pids[i] == pid)
			return true;
	return false;
}

static int open_new_threads(struct task_timers *timers, const struct scope *scope,
			    const GArray *cpus, GHashTable *seen)
{
	g_autoptr(GArray) pids = scope_list_processes(scope);
	for (guint i = 0; i < pids->len; i++) {
		pid_t pid = g_array_index(pids, pid_t, i);
		g_autoptr(GArray) tids = procfs_list_threads(pid);
		for (guint t = 0; pid != getpid() && t < tids->len; t++) {
			pid_t tid = g_array_index(tids, pid_t, t);
			int failure = g_hash_table_add(seen, GINT_TO_POINTER(tid))
					      ? open_thread(timers, tid, cpus)
					      : 0;
			/* Other users' processes are no part of what an ordinary user can see. */
			if (failure && (failure != EACCES || is_named_in(timers->scope, pid)))
				return failure;
		}
	}
	return 0;
}

static int open_on_cpus(struct task_timers *timers, const struct scope *scope, const GArray *cpus)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	for (int pass = 0; pass < MOST_PASSES; pass++) {
		guint before = timers->events->len;
		int failure = open_new_threads(timers, scope, cpus, seen);
		if (failure || timers->events->len == before)
			return failure;
		if (pass == 1 && !timers->chosen_owners)
			timers->chosen_owners = g_hash_table_new(NULL, NULL);
	}
	return 0;
}

struct task_timers *task_timers_open(const struct scope *scope, const struct perf_event_attr *attr,
				     const struct perf_rings *rings, GError **error)
{
	struct task_timers *timers = g_new(struct task_timers, 1);
	*timers = (struct task_timers){
		.events = cpu_events_new(),
		.attr = *attr,
		.scope = scope,
		.rings = rings,
		.owners = g_hash_table_new(NULL, NULL),
	};
	timers->attr.inherit = 1;
	timers->attr.disabled = 1;

	g_autoptr(GArray) cpus = perf_rings_cpus(rings);
	int failure = open_on_cpus(timers, scope, cpus);
	if (!failure && timers->events->len)
		return timers;
	task_timers_free(timers);
	perf_fail(failure ? failure : EACCES, error);
	return NULL;
}

int task_timers_add_cpu(struct task_timers *timers, int cpu, struct process_table *table)
{
	/* The scope's own pids may have gone to other processes by now. */
	g_autoptr(GArray) pids = process_table_list_live(table);
	struct scope present = { .kind = timers->scope->kind,
				 .pids = (const pid_t *)pids->data,
				 .pid_count = pids->len };
	g_autoptr(GArray) cpus = g_array_new(FALSE, FALSE, sizeof(int));
	g_array_append_val(cpus, cpu);
	timers->attr.disabled = 0;
	return open_on_cpus(timers, &present, cpus);
}

void task_timers_start(struct task_timers *timers)
{
	cpu_events_control(timers->events, PERF_EVENT_IOC_ENABLE, NULL);
}

bool task_timers_accept(struct task_timers *timers, const struct perf_sample_start *sample, int cpu)
{
	if (!timers->chosen_owners)
		return true;
	void *key = GSIZE_TO_POINTER((uint64_t)cpu << 32 | sample->tid);
	void *owner = g_hash_table_lookup(timers->owners, GSIZE_TO_POINTER(sample->event_id));
	void *chosen = g_hash_table_lookup(timers->chosen_owners, key);
	if (!chosen)
		g_hash_table_insert(timers->chosen_owners, key, owner);
	return !chosen || chosen == owner;
}

uint64_t task_timers_stop(struct task_timers *timers)
{
	cpu_events_control(timers->events, PERF_EVENT_IOC_DISABLE, NULL);
	uint64_t total = 0;
	for (guint i = 0; i < timers->events->len; i++) {
		uint64_t counted;
		if (read(g_array_index(timers->events, struct cpu_event, i).descriptor, &counted,
			 sizeof(counted)) == sizeof(counted))
			total += counted;
	}
	return total;
}
