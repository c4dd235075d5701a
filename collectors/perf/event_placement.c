/* Opens the event sampler's rings, and its sources on the scope's threads or on the CPUs. */
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/resource.h>

#include "base/descriptor.h"
#include "collectors/kernel_settings.h"
#include "collectors/perf/call_tracker.h"
#include "collectors/perf/copied_stack.h"
#include "collectors/perf/cpu_watch.h"
#include "collectors/perf/event_sampler_state.h"
#include "collectors/perf/probe_threads.h"

#define LARGEST_RING ((size_t)32 << 20)
#define MOST_RING_MEMORY ((size_t)128 << 20)
#define FEWEST_SAMPLES_IN_A_RING 16
#define MOST_TRIES 3

/* In a pid namespace, events on the CPUs would count those outside it too. */
static bool takes_whole_cpus(const struct scope *scope)
{
	return scope->kind == SCOPE_ALL && !procfs_pid_namespace() && !geteuid();
}

static bool is_on_each_thread(const struct event_sampler *sampler, const struct kernel_event *event)
{
	return kernel_event_is_probe(event) && !takes_whole_cpus(sampler->scope);
}

static int add_target(struct event_sampler *sampler, const struct event_target *target,
		      GError **error)
{
	struct perf_event_attr attr = event_target_attr(target);
	int failure = 0;
	for (guint i = 0; sampler->calls && i < target->cpus->len && !failure; i++)
		failure = call_tracker_add(sampler->calls, &attr, target->task,
					   g_array_index(target->cpus, int, i), target->flags,
					   sampler->call_events, error);
	for (unsigned i = 0; i < sampler->source_count && !failure; i++)
		if (!is_on_each_thread(sampler, &sampler->sources[i].event))
			failure = event_source_add(&sampler->sources[i], target, &sampler->rings,
						   error);
	return failure;
}

static int add_cpus(struct event_sampler *sampler, const GArray *cpus, GError **error)
{
	struct perf_event_attr idle =
		event_target_attr(&(struct event_target){ .start = START_AT_ONCE });
	cpu_events_open(sampler->sentinels, cpus, &idle, EVERY_TASK, 0);
	struct event_target target = { sampler->cgroup,
				       sampler->cgroup >= 0 ? PERF_FLAG_PID_CGROUP : 0, cpus,
				       sampler->capture ? START_AT_ONCE : START_LATER, false };
	return add_target(sampler, &target, error);
}

static gboolean add_threads(struct event_sampler *sampler, const GArray *tids, const GArray *cpus,
			    GError **error)
{
	const struct scope *scope = sampler->scope;
	for (guint i = 0; i < tids->len; i++) {
		struct event_target target = { g_array_index(tids, pid_t, i), 0, cpus,
					       scope->starts_at_exec ? START_AT_EXEC : START_LATER,
					       .inherits = true };
		g_autoptr(GError) why = NULL;
		int failure = add_target(sampler, &target, &why);
		/* Other users' processes are no part of what an ordinary user can see. */
		bool is_strangers = failure == EACCES &&
				    procfs_status_number(target.task, "Uid", 10) != geteuid() &&
				    (i || scope->kind == SCOPE_ALL);
		if (failure && failure != ESRCH && !is_strangers) {
			g_propagate_error(error, g_steal_pointer(&why));
			return FALSE;
		}
	}
	return TRUE;
}

static bool has_new_thread(const struct scope *scope, const GArray *tids)
{
	g_autoptr(GHashTable) old = g_hash_table_new(NULL, NULL);
	for (guint i = 0; i < tids->len; i++)
		g_hash_table_add(old, GINT_TO_POINTER(g_array_index(tids, pid_t, i)));
	g_autoptr(GArray) present = scope_list_threads(scope);
	for (guint i = 0; i < present->len; i++)
		if (!g_hash_table_contains(old, GINT_TO_POINTER(g_array_index(present, pid_t, i))))
			return true;
	return false;
}

/* A thread that begins meanwhile may have inherited the events or not, and with its own it might
 * count twice. So all are opened again. */
static gboolean open_on_threads(struct event_sampler *sampler, const GArray *cpus, GError **error)
{
	for (int tries = 1;; tries++) {
		g_autoptr(GArray) tids = scope_list_threads(sampler->scope);
		if (!add_threads(sampler, tids, cpus, error))
			return FALSE;
		sampler->may_miss_threads = has_new_thread(sampler->scope, tids);
		if (!sampler->may_miss_threads || tries == MOST_TRIES)
			return TRUE;
		g_array_set_size(sampler->call_events, 0);
		for (unsigned i = 0; i < sampler->source_count; i++)
			event_source_drop(&sampler->sources[i], 0, EVERY_CPU);
	}
}

/* Where locked memory is limited, the timer's rings and the others must still fit. */
static size_t wanted_ring_size(const struct sampling_options *options, bool *is_limited)
{
	size_t cpu_count = sysconf(_SC_NPROCESSORS_ONLN), room = MOST_RING_MEMORY / cpu_count;
	struct rlimit limit;
	getrlimit(RLIMIT_MEMLOCK, &limit);
	*is_limited = !has_capability(CAP_IPC_LOCK) && limit.rlim_cur < 3 * MOST_RING_MEMORY;
	if (*is_limited)
		room = (limit.rlim_cur / cpu_count +
			kernel_setting("kernel/perf_event_mlock_kb", 0) * 1024) *
		       2 / (options->mode == SAMPLE_NOTHING ? 5 : 7);
	size_t size = LARGEST_RING;
	while (size > room && size > SMALLEST_RING)
		size /= 2;
	return size;
}

static gboolean open_shared(struct event_sampler *sampler, const struct sampling_options *options,
			    bool has_calls, GError **error)
{
	bool is_limited;
	size_t size = wanted_ring_size(options, &is_limited);
	struct ring_pair *rings = &sampler->rings;
	rings->sampler = sampler;
	if (!(rings->coarse = perf_rings_open(is_limited ? size : size / 2, NULL, error)) ||
	    !(rings->fine = perf_rings_open(size, NULL, error)))
		return FALSE;
	size = MIN(perf_rings_size(rings->fine), perf_rings_size(rings->coarse));
	rings->copy_size = MIN(size / FEWEST_SAMPLES_IN_A_RING, LARGEST_STACK_COPY);
	if (has_calls && !(sampler->calls = call_tracker_open(options->kernel_events,
							      MAX(size / 2, SMALLEST_RING), error)))
		return FALSE;

	g_autoptr(GArray) cpus = perf_rings_cpus(rings->fine);
	if (sampler->scope->kind == SCOPE_CGROUP) {
		sampler->cgroup = open(sampler->scope->cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (sampler->cgroup < 0)
			return perf_fail(errno, error);
		/* The controller may be with cgroup v1, or may never have been enabled. */
		struct perf_event_attr idle = perf_idle_attr();
		auto_close int trial = cpu_event_open(
			&idle, sampler->cgroup, g_array_index(cpus, int, 0), PERF_FLAG_PID_CGROUP);
		if (trial < 0 && errno == ENOENT)
			return open_on_threads(sampler, cpus, error);
	} else if (!takes_whole_cpus(sampler->scope)) {
		return open_on_threads(sampler, cpus, error);
	}
	return add_cpus(sampler, cpus, error) == 0;
}

gboolean event_sampler_place(struct event_sampler *sampler, const struct sampling_options *options,
			     GError **error)
{
	bool has_calls = false, has_probes = false, has_others = false;
	for (unsigned i = 0; i < options->kernel_events->count; i++) {
		const struct kernel_event *event = &options->kernel_events->each[i];
		if (!event_source_init(&sampler->sources[sampler->source_count++], event, i, error))
			return FALSE;
		has_calls |= event->kind == KERNEL_EVENT_SYSTEM_CALL;
		*(is_on_each_thread(sampler, event) ? &has_probes : &has_others) = true;
	}
	if (has_others && !open_shared(sampler, options, has_calls, error))
		return FALSE;
	return !has_probes ||
	       (sampler->probes = probe_threads_open(sampler->sources, sampler->source_count,
						     sampler->scope, sampler, error));
}

static bool is_covered(const struct event_sampler *sampler, int cpu)
{
	for (guint i = 0; i < sampler->sentinels->len; i++) {
		const struct cpu_event *event =
			&g_array_index(sampler->sentinels, struct cpu_event, i);
		if (event->cpu == cpu)
			return perf_event_is_alive(event->descriptor);
	}
	return false;
}

void event_sampler_cover_cpus(struct event_sampler *sampler)
{
	g_autoptr(GArray) cpus = cpus_online();
	for (guint i = cpus->len; i-- > 0;) {
		int cpu = g_array_index(cpus, int, i);
		bool is_new;
		if (is_covered(sampler, cpu) ||
		    perf_rings_cover(sampler->rings.fine, cpu, &is_new) ||
		    perf_rings_cover(sampler->rings.coarse, cpu, &is_new) ||
		    (sampler->calls &&
		     perf_rings_cover(call_tracker_rings(sampler->calls), cpu, &is_new))) {
			g_array_remove_index(cpus, i);
			continue;
		}
		cpu_events_drop(sampler->sentinels, cpu);
		cpu_events_drop(sampler->call_events, cpu);
		for (unsigned s = 0; s < sampler->source_count; s++)
			event_source_drop(&sampler->sources[s], 0, cpu);
	}
	g_autoptr(GError) error = NULL;
	if (cpus->len && add_cpus(sampler, cpus, &error))
		capture_note(sampler->capture, "on a CPU that has come online, %s", error->message);
}
