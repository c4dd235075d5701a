/* Joins the parts of the perf collector, with the best timers that its rights allow. */
#include "collectors/collector.h"

#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "collectors/perf/copied_stack.h"
#include "collectors/perf/cpu_watch.h"
#include "collectors/perf/event_sampler.h"
#include "collectors/perf/task_timers.h"
#include "collectors/perf/timer_period.h"
#include "collectors/time_accounting.h"
#include "collectors/wall/poller.h"
#include "collectors/wall/rounds.h"
#include "stacks/engine_stack.h"

#define SMALLEST_WANTED_RING ((size_t)1 << 20)
#define SMALL_PROCESS_RING_SIZE ((size_t)256 << 10)
#define MOST_RING_MEMORY ((size_t)128 << 20)
#define RING_FILLS_IN_A_SECOND 4
#define FEWEST_SAMPLES_IN_A_RING 16

struct perf_collector {
	struct collector base;
	/* NULL without kernel events. */
	struct event_sampler *events;
	/* Where those are all that is sampled, this follows the processes, and no timer is open. */
	struct collector *follower;
	struct perf_rings *rings;
	/* NULL where the timers are on threads, and carry the process records themselves. */
	struct perf_rings *process_rings;
	uint32_t copy_size;
	/* On each CPU where that is allowed, with a period that moves; else empty, and on each
	 * thread. */
	GArray *cpu_timers;
	struct timer_period pacing;
	/* What they were opened with. The cgroup is a descriptor, or EVERY_TASK. */
	struct perf_event_attr timer_attr;
	int cgroup;
	struct task_timers *task_timers;
	uint64_t task_period, task_weight;
	bool sees_kernel, sees_strangers;

	struct capture *capture;
	uint64_t start_time;
	struct cpu_watch *cpus;
	struct poller *poller;
	struct rounds *rounds;
};

static void perf_free(struct collector *base)
{
	struct perf_collector *collector = (struct perf_collector *)base;
	g_clear_pointer(&collector->events, event_sampler_free);
	g_clear_pointer(&collector->follower, none_collector_type.free);
	g_clear_pointer(&collector->cpus, cpu_watch_free);
	timer_period_stop(&collector->pacing);
	descriptor_close(&collector->cgroup);
	g_clear_pointer(&collector->rounds, rounds_free);
	g_clear_pointer(&collector->poller, poller_free);
	g_clear_pointer(&collector->task_timers, task_timers_free);
	g_array_unref(collector->cpu_timers);
	g_clear_pointer(&collector->rings, perf_rings_free);
	g_clear_pointer(&collector->process_rings, perf_rings_free);
	g_free(collector);
}

static size_t wanted_ring_size(uint32_t frequency)
{
	size_t size = SMALLEST_WANTED_RING, cpu_count = sysconf(_SC_NPROCESSORS_ONLN);
	while (size * RING_FILLS_IN_A_SECOND < (size_t)frequency * LARGEST_STACK_COPY &&
	       size * 2 * cpu_count <= MOST_RING_MEMORY)
		size *= 2;
	return size;
}

static bool open_cpu_timers(struct perf_collector *collector, const struct scope *scope,
			    const struct perf_event_attr *attr)
{
	g_autoptr(GArray) cpus = perf_rings_cpus(collector->rings);
	collector->timer_attr = *attr;
	if (scope->kind == SCOPE_CGROUP) {
		int cgroup = open(scope->cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (cpu_events_open(collector->cpu_timers, cpus, attr, cgroup,
				    PERF_FLAG_PID_CGROUP) == 0)
			collector->cgroup = cgroup;
		else
			close(cgroup);
	}
	/* A cgroup has no timers of its own where cgroup v1 holds the perf_event controller, or
	 * where no controller was ever enabled. */
	collector->sees_strangers = scope->kind != SCOPE_ALL && !collector->cpu_timers->len;
	if (!collector->cpu_timers->len)
		cpu_events_open(collector->cpu_timers, cpus, attr, EVERY_TASK, 0);
	for (guint i = 0; i < collector->cpu_timers->len; i++)
		perf_rings_connect(collector->rings,
				   &g_array_index(collector->cpu_timers, struct cpu_event, i));
	return collector->cpu_timers->len > 0;
}

static bool may_sample_kernel(void)
{
	struct perf_event_attr attr = perf_timer_attr(SECOND);
	int trial = cpu_event_open(&attr, 0, -1, 0);
	return trial >= 0 && close(trial) == 0;
}

static gboolean open_timers(struct perf_collector *collector, const struct scope *scope,
			    uint32_t frequency, GError **error)
{
	collector->copy_size = MIN(perf_rings_size(collector->rings) / FEWEST_SAMPLES_IN_A_RING,
				   LARGEST_STACK_COPY);
	collector->task_period = timer_period_pick(frequency);
	struct perf_event_attr attr = perf_timer_attr(collector->task_period);
	perf_attr_add_stack(&attr, collector->copy_size);
	if (collector->process_rings && open_cpu_timers(collector, scope, &attr))
		return TRUE;
	/* Timers on threads would miss the processes that join, and stay with those that leave. */
	if (scope->kind == SCOPE_CGROUP)
		return perf_fail(EPERM, error);

	g_clear_pointer(&collector->process_rings, perf_rings_free);
	perf_attr_add_process_records(&attr);
	collector->sees_kernel = may_sample_kernel();
	attr.exclude_kernel = attr.exclude_callchain_kernel = !collector->sees_kernel;
	collector->task_timers = task_timers_open(scope, &attr, collector->rings, error);
	return collector->task_timers != NULL;
}

static struct collector *perf_open(const struct sampling_options *options, uint32_t frequency,
				   GError **error)
{
	if (options->mode == SAMPLE_WALL_TIME && !poller_check(error))
		return NULL;
	struct perf_collector *collector = g_new0(struct perf_collector, 1);
	collector->cpu_timers = cpu_events_new();
	collector->cgroup = EVERY_TASK;
	if (options->kernel_events && !(collector->events = event_sampler_open(options, error))) {
		perf_free(&collector->base);
		return NULL;
	}
	if (options->mode == SAMPLE_NOTHING) {
		collector->follower = none_collector_type.open(options, 0, NULL);
		return &collector->base;
	}
	collector->process_rings = perf_rings_open(SMALL_PROCESS_RING_SIZE, &options->scope, NULL);
	collector->rings = perf_rings_open(wanted_ring_size(frequency), NULL, error);
	if (collector->rings && open_timers(collector, &options->scope, frequency, error))
		return &collector->base;
	perf_free(&collector->base);
	return NULL;
}

static bool is_wanted(struct perf_collector *collector, const struct perf_sample_start *record,
		      int cpu)
{
	/* Outside our pid namespace the pid is 0; at the very end of an exit it is -1. */
	if ((pid_t)record->pid <= 0 || (pid_t)record->tid <= 0)
		return false;
	if (collector->task_timers)
		return task_timers_accept(collector->task_timers, record, cpu);
	return !collector->sees_strangers ||
	       process_table_find(collector->capture->processes, (pid_t)record->pid);
}

static void take_sample(void *data, const struct perf_sample_start *record, uint64_t time, int cpu)
{
	struct perf_collector *collector = data;
	struct capture *capture = collector->capture;
	collector->task_weight += collector->task_period;
	if (time < collector->start_time || !is_wanted(collector, record, cpu))
		return;
	struct thread *thread =
		process_table_thread(capture->processes, (pid_t)record->pid, (pid_t)record->tid);
	if (thread->process->is_before_command)
		return;

	struct sample sample = sample_of(thread, time);
	sample.cpu = cpu;
	sample.weight = collector->task_timers ? collector->task_period
					       : timer_period_weight(&collector->pacing, time);
	cpu_total_add(capture->total, sample.weight);
	struct probed_code *probed =
		collector->events ? event_sampler_probed_code(collector->events) : NULL;
	copied_stack_unwind((const uint64_t *)(record + 1), NULL, probed, capture, &sample);
	capture_take_running(capture, &sample);
	stack_unref(sample.stack);
}

static void lose_samples(void *data, uint64_t count)
{
	struct perf_collector *collector = data;
	/* The kernel counts whatever did not fit: other processes' samples, and process records. */
	cpu_total_lose_at_most(collector->capture->total, "ring full", count);
	collector->pacing.must_slow_down = true;
}

static uint64_t run_round(void *data)
{
	struct perf_collector *collector = data;
	poller_find_changes(collector->poller);
	poller_poll_changes(collector->poller);
	return 0;
}

static int add_cpu_timer(struct perf_collector *collector, int cpu)
{
	unsigned long flags = collector->cgroup >= 0 ? PERF_FLAG_PID_CGROUP : 0;
	struct cpu_event timer = {
		cpu_event_open(&collector->timer_attr, collector->cgroup, cpu, flags), cpu
	};
	if (timer.descriptor < 0)
		return errno;
	int failure = perf_rings_connect(collector->rings, &timer);
	if (failure)
		close(timer.descriptor);
	else
		timer_period_add_timer(&collector->pacing, timer);
	return failure;
}

static int cover_cpu(void *data, int cpu)
{
	struct perf_collector *collector = data;
	bool is_new;
	int failure = perf_rings_cover(collector->rings, cpu, &is_new);
	if (failure || (collector->task_timers && !is_new))
		return failure;
	if (collector->task_timers)
		return task_timers_add_cpu(collector->task_timers, cpu,
					   collector->capture->processes);

	failure = perf_rings_cover(collector->process_rings, cpu, &is_new);
	if (is_new)
		cpu_events_drop(collector->cpu_timers, cpu);
	return failure || cpu_events_have(collector->cpu_timers, cpu)
		       ? failure
		       : add_cpu_timer(collector, cpu);
}

static const char *cause_of_missed_time(const struct perf_collector *collector)
{
	if (!collector->task_timers)
		return collector->sees_strangers &&
				       collector->capture->options->scope.kind == SCOPE_CGROUP
			       ? "in skipped ticks, or in processes that had just joined"
			       : MISSED_BY_CPU_TIMERS;
	if (collector->capture->options->scope.kind == SCOPE_ALL)
		return "in the kernel, short threads or other processes; sudo sees it";
	return collector->sees_kernel ? "in short threads; sudo sees it"
				      : "in the kernel or in short threads; sudo sees it";
}

static void start_timers(struct perf_collector *collector, struct capture *capture)
{
	const struct collector *base = &collector->base;
	collector->capture = capture;
	if (collector->process_rings)
		perf_rings_start(collector->process_rings, capture, NULL);
	struct perf_sample_reader reader = { take_sample, lose_samples, collector,
					     .has_only_samples = collector->process_rings != NULL };
	perf_rings_start(collector->rings, capture, &reader);
	/* Process records must flow before procfs is read. */
	if (collector->task_timers)
		task_timers_start(collector->task_timers);
	process_table_read_scope(capture->processes);
	engine_stack_prepare(&capture->stacks, &capture->options->scope);
	collector->start_time = clock_now();
	if (collector->task_timers)
		timer_period_check_frequency(capture, base->frequency);
	else
		timer_period_start(&collector->pacing, capture, collector->cpu_timers,
				   base->frequency);
	collector->cpus = cpu_watch_new(capture, cover_cpu, collector);
	capture_check_total(capture, (struct cpu_total_options){
					     collector->task_timers ? WEIGHED_BY_THREAD_TIMERS
								    : WEIGHED_BY_CPU_TIMERS,
					     base->frequency, cause_of_missed_time(collector),
					     .is_blind_to_skips = !collector->task_timers });

	if (collector->task_timers && capture->options->scope.kind == SCOPE_ALL)
		capture_note(capture, "only this user's present processes and their children are "
				      "sampled.\nRun with sudo to see all.");
	if (collector->copy_size < LARGEST_STACK_COPY)
		capture_note(capture,
			     "little memory may be locked, so stacks end after %u KiB.\n"
			     "Raise the limit with `ulimit -l` for up to 64 KiB.",
			     collector->copy_size / 1024);
	if (capture->options->mode == SAMPLE_WALL_TIME) {
		capture->accounting =
			time_accounting_new(capture->sink, ACCOUNT_WALL_TIME_WITHOUT_RUNNABLE);
		collector->poller = poller_new(capture, NULL);
		collector->rounds = rounds_start(capture, base->frequency, run_round, collector);
	}
}

static void perf_start(struct collector *base, struct capture *capture)
{
	struct perf_collector *collector = (struct perf_collector *)base;
	if (collector->follower) {
		none_collector_type.start(collector->follower, capture);
		engine_stack_prepare(&capture->stacks, &capture->options->scope);
	} else {
		start_timers(collector, capture);
	}
	if (collector->events)
		event_sampler_start(collector->events, capture);
}

static void stop_timers(struct perf_collector *collector)
{
	g_clear_pointer(&collector->cpus, cpu_watch_free);
	cpu_total_stop(collector->capture->total);
	timer_period_stop(&collector->pacing);
	uint64_t counted = collector->task_timers ? task_timers_stop(collector->task_timers) : 0;
	capture_drain(collector->capture);
	perf_rings_finish(collector->rings);
	if (collector->process_rings)
		perf_rings_finish(collector->process_rings);
	g_clear_pointer(&collector->rounds, rounds_free);
	/* In wall mode time accounting has given that time to the stacks that were seen. */
	if (collector->capture->options->mode == SAMPLE_CPU_TIME)
		cpu_total_miss_at_least(collector->capture->total,
					counted - MIN(counted, collector->task_weight));
}

static void perf_stop(struct collector *base)
{
	struct perf_collector *collector = (struct perf_collector *)base;
	if (collector->follower)
		none_collector_type.stop(collector->follower);
	else
		stop_timers(collector);
	if (collector->events)
		event_sampler_stop(collector->events);
}

const struct collector_type perf_collector_type = {
	.name = "perf",
	.lacks_managed_frames = true,
	.default_cpu_frequency = 999,
	.open = perf_open,
	.start = perf_start,
	.stop = perf_stop,
	.free = perf_free,
};
