/* Opens the sources on the scope's threads or on the CPUs, and turns their samples into hits. */
#include "collectors/perf/event_sampler.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "collectors/events/probe_cost.h"
#include "collectors/kernel_settings.h"
#include "collectors/perf/call_tracker.h"
#include "collectors/perf/copied_stack.h"
#include "collectors/perf/cpu_watch.h"
#include "collectors/perf/probe_threads.h"

#define LARGEST_RING ((size_t)32 << 20)
#define MOST_RING_MEMORY ((size_t)128 << 20)
#define FEWEST_SAMPLES_IN_A_RING 16
/* A turn may make a system call for each event, so many events make it longer. */
#define SHORTEST_TURN_MS 10
#define EVENTS_FOR_EACH_MS 50
#define TURNS_BETWEEN_TOTALS 5
#define TURNS_BETWEEN_CPU_CHECKS 20
#define MOST_TRIES 3

struct event_sampler {
	const struct scope *scope;
	struct event_source sources[MOST_KERNEL_EVENTS];
	unsigned source_count;
	/* Both NULL where all sources are probes on threads. */
	struct ring_pair rings;
	/* NULL without system calls. Its events are the struct cpu_event in @call_events. */
	struct call_tracker *calls;
	GArray *call_events;
	/* NULL without probes, and where those are on the CPUs. */
	struct probe_threads *probes;
	/* Where the events are on the CPUs: a cgroup's descriptor or EVERY_TASK, and for each CPU
	 * an idle event that ends with it. Else that is empty. */
	int cgroup;
	GArray *sentinels;
	bool may_miss_threads;

	struct capture *capture;
	guint timeout, turn_count;
	struct probe_costs *costs;
	/* By source: the stacks that the kernel has copied. */
	uint64_t copy_counts[MOST_KERNEL_EVENTS];
};

void ring_pair_clear(struct ring_pair *rings)
{
	g_clear_pointer(&rings->fine, perf_rings_free);
	g_clear_pointer(&rings->coarse, perf_rings_free);
}

void event_sampler_free(struct event_sampler *sampler)
{
	g_clear_handle_id(&sampler->timeout, g_source_remove);
	for (unsigned i = 0; i < sampler->source_count; i++)
		event_source_clear(&sampler->sources[i]);
	g_clear_pointer(&sampler->costs, probe_costs_free);
	g_array_unref(sampler->call_events);
	g_array_unref(sampler->sentinels);
	g_clear_pointer(&sampler->calls, call_tracker_free);
	g_clear_pointer(&sampler->probes, probe_threads_free);
	ring_pair_clear(&sampler->rings);
	descriptor_close(&sampler->cgroup);
	g_free(sampler);
}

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
		/* As for the timers, cgroup v1 may hold the controller, or none was ever enabled.
		 */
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

static gboolean open_all(struct event_sampler *sampler, const struct sampling_options *options,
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

struct event_sampler *event_sampler_open(const struct sampling_options *options, GError **error)
{
	struct event_sampler *sampler = g_new0(struct event_sampler, 1);
	sampler->scope = &options->scope;
	sampler->call_events = cpu_events_new();
	sampler->sentinels = cpu_events_new();
	sampler->cgroup = EVERY_TASK;
	if (open_all(sampler, options, error))
		return sampler;
	event_sampler_free(sampler);
	return NULL;
}

static void take_sample(void *data, const struct perf_sample_start *record, uint64_t time, int cpu)
{
	struct ring_pair *rings = data;
	struct event_sampler *sampler = rings->sampler;
	struct event_source *source = sampler->sources, *end = source + sampler->source_count;
	int rung = NO_RUNG;
	while (source < end && (rung = event_source_rung_of(source, record->event_id)) == NO_RUNG)
		source++;
	/* The idle task has the pid 0; at the very end of an exit it is -1. */
	if (source == end || (pid_t)record->pid <= 0 || (pid_t)record->tid <= 0)
		return;
	sampler->copy_counts[source->number]++;
	const uint64_t *words = (const uint64_t *)(record + 1);
	uint64_t weight = source->has_frequency
				  ? *words++
				  : period_ladder_weigh(&source->ladder, rung, time,
							perf_rings_may_be_losing(rings->fine, cpu));
	if (!weight)
		return;
	event_source_meet(source, (pid_t)record->tid);
	struct capture *capture = sampler->capture;
	struct thread *thread =
		process_table_thread(capture->processes, (pid_t)record->pid, (pid_t)record->tid);
	if (thread->process->is_before_command)
		return;

	struct hit hit = { .source = source->number, .sample = sample_of(thread, time) };
	hit.sample.cpu = cpu;
	hit.sample.weight = weight;
	bool is_call = source->event.kind == KERNEL_EVENT_SYSTEM_CALL;
	const uint32_t *raw = NULL;
	copied_stack_unwind(words, is_call ? &raw : NULL, capture, &hit.sample);
	if (is_call)
		call_tracker_enter(sampler->calls, &hit, raw);
	else
		capture_take_hit(capture, &hit);
	stack_unref(hit.sample.stack);
}

static void lose_fine(void *data, uint64_t count)
{
	/* A coarse rung has stood in. */
}

static void lose_coarse(void *data, uint64_t count)
{
	capture_count_loss(((struct ring_pair *)data)->sampler->capture, LOST_HITS, "ring full",
			   count);
}

void ring_pair_start(struct ring_pair *rings, struct capture *capture)
{
	struct perf_sample_reader reader = { take_sample, lose_fine, rings,
					     .has_only_samples = true, .unit = LOST_HITS };
	perf_rings_start(rings->fine, capture, &reader);
	reader.lose = lose_coarse;
	perf_rings_start(rings->coarse, capture, &reader);
}

static void pass_totals(struct event_sampler *sampler, bool is_last)
{
	for (unsigned i = 0; i < sampler->source_count; i++) {
		struct hit_total total = event_source_total(&sampler->sources[i]);
		if (sampler->calls) {
			struct call_sums sums = call_tracker_sums(sampler->calls, i);
			total.duration = sums.duration;
			total.bytes = sums.bytes;
		}
		uint64_t copies = sampler->copy_counts[i];
		total.cost = probe_costs_add(
			sampler->costs, i, sampler->sources[i].has_frequency ? copies : total.count,
			probe_costs_of_copies(sampler->costs, copies));
		capture_set_total(sampler->capture, &total);
	}
	probe_costs_judge(sampler->costs, is_last);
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

/* Events on a CPU end when it goes offline. */
static void cover_cpus(struct event_sampler *sampler)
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

static gboolean on_turn(void *data);

static void await_turn(struct event_sampler *sampler)
{
	guint events = 0;
	for (unsigned i = 0; i < sampler->source_count; i++)
		events += sampler->sources[i].opened->len;
	sampler->timeout =
		g_timeout_add(SHORTEST_TURN_MS + events / EVENTS_FOR_EACH_MS, on_turn, sampler);
}

static gboolean on_turn(void *data)
{
	struct event_sampler *sampler = data;
	if (++sampler->turn_count % TURNS_BETWEEN_TOTALS == 0)
		pass_totals(sampler, false);
	uint64_t now = clock_now();
	capture_drain(sampler->capture);
	for (unsigned i = 0; i < sampler->source_count; i++)
		event_source_turn(&sampler->sources[i]);
	if (sampler->calls)
		call_tracker_settle(sampler->calls, now);
	if (sampler->probes)
		probe_threads_follow(sampler->probes);
	if (sampler->sentinels->len && sampler->turn_count % TURNS_BETWEEN_CPU_CHECKS == 0)
		cover_cpus(sampler);
	await_turn(sampler);
	return G_SOURCE_REMOVE;
}

static void define_source(struct capture *capture, const struct kernel_event *event)
{
	static const enum hit_kind kinds[] = {
		[KERNEL_EVENT_SOFTWARE] = HIT_SOFTWARE,
		[KERNEL_EVENT_HARDWARE] = HIT_HARDWARE,
		[KERNEL_EVENT_SYSTEM_CALL] = HIT_SYSCALL,
		[KERNEL_EVENT_TRACEPOINT] = HIT_TRACEPOINT,
		[KERNEL_EVENT_UPROBE] = HIT_UPROBE,
		[KERNEL_EVENT_USDT] = HIT_USDT,
	};
	capture_define_source(capture, (struct hit_source){ event->name, kinds[event->kind],
							    event->counts_time });
	if (event->is_kernel_closed)
		capture_note(capture,
			     "%s leaves out what happens inside system calls and the rest of the "
			     "kernel.\n"
			     "Run with sudo to count that too.",
			     event->name);
}

void event_sampler_start(struct event_sampler *sampler, struct capture *capture)
{
	sampler->capture = capture;
	sampler->costs = probe_costs_new(capture);
	if (sampler->rings.fine)
		ring_pair_start(&sampler->rings, capture);
	if (sampler->calls)
		call_tracker_start(sampler->calls, capture);
	if (sampler->probes)
		probe_threads_start(sampler->probes, capture);
	if (!sampler->scope->starts_at_exec)
		cpu_events_control(sampler->call_events, PERF_EVENT_IOC_ENABLE, NULL);
	for (unsigned i = 0; i < sampler->source_count; i++) {
		define_source(capture, &sampler->sources[i].event);
		if (!sampler->scope->starts_at_exec)
			event_source_start(&sampler->sources[i]);
	}
	if (sampler->cgroup >= 0 && !sampler->sentinels->len)
		capture_note(
			capture,
			"perf cannot count by this cgroup, so the events are those of its present "
			"processes and their children, whoever joins or leaves.\nUse --collector "
			"bpf.");
	if (sampler->may_miss_threads)
		capture_note(capture,
			     "threads kept starting while the events were opened, and some "
			     "of those may not be counted.\nUse --collector bpf.");
	if (sampler->rings.fine && sampler->rings.copy_size < LARGEST_STACK_COPY)
		capture_note(
			capture,
			"little memory may be locked, so the stacks of events end after %u KiB.\n"
			"Raise the limit with `ulimit -l` for up to 64 KiB.",
			sampler->rings.copy_size / 1024);
	await_turn(sampler);
}

void event_sampler_stop(struct event_sampler *sampler)
{
	g_clear_handle_id(&sampler->timeout, g_source_remove);
	for (unsigned i = 0; i < sampler->source_count; i++)
		event_source_stop(&sampler->sources[i]);
	capture_drain(sampler->capture);
	if (sampler->probes) {
		probe_threads_follow(sampler->probes);
		probe_threads_finish(sampler->probes);
	}
	if (sampler->calls) {
		/* The closes up to the last look at procfs. */
		capture_drain(sampler->capture);
		cpu_events_control(sampler->call_events, PERF_EVENT_IOC_DISABLE, NULL);
		call_tracker_settle(sampler->calls, UINT64_MAX);
	}
	if (sampler->rings.coarse)
		perf_rings_finish(sampler->rings.coarse);
	pass_totals(sampler, true);
}
