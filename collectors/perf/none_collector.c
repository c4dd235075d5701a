/* Gets the kernel's process records from the whole host, else from the targets' threads. With no
 * right to either, events make do with procfs. */
#include "collectors/collector.h"

#include "collectors/perf/cpu_watch.h"
#include "collectors/perf/task_timers.h"

struct none_collector {
	struct collector base;
	struct capture *capture;
	struct perf_rings *rings;
	struct task_timers *task_events;
	struct cpu_watch *cpus;
};

static struct collector *none_open(const struct sampling_options *options, uint32_t frequency,
				   GError **error)
{
	struct none_collector *collector = g_new0(struct none_collector, 1);
	collector->rings = perf_rings_open(PROCESS_RING_SIZE, &options->scope, NULL);
	if (collector->rings)
		return &collector->base;

	struct perf_event_attr attr = perf_idle_attr();
	perf_attr_add_process_records(&attr);
	collector->rings = perf_rings_open(PROCESS_RING_SIZE, NULL, NULL);
	if (collector->rings)
		collector->task_events =
			task_timers_open(&options->scope, &attr, collector->rings, NULL);
	if (!collector->task_events)
		g_clear_pointer(&collector->rings, perf_rings_free);
	return &collector->base;
}

static int cover_cpu(void *data, int cpu)
{
	struct none_collector *collector = data;
	bool is_new;
	int failure = perf_rings_cover(collector->rings, cpu, &is_new);
	if (failure || !is_new || !collector->task_events)
		return failure;
	return task_timers_add_cpu(collector->task_events, cpu, collector->capture->processes);
}

static void none_start(struct collector *base, struct capture *capture)
{
	struct none_collector *collector = (struct none_collector *)base;
	collector->capture = capture;
	if (collector->rings)
		perf_rings_start(collector->rings, capture, NULL);
	if (collector->task_events)
		task_timers_start(collector->task_events);
	process_table_read_scope(capture->processes);
	if (collector->rings)
		collector->cpus = cpu_watch_new(capture, cover_cpu, collector);
}

static void none_stop(struct collector *base)
{
	struct none_collector *collector = (struct none_collector *)base;
	capture_drain(collector->capture);
	if (collector->rings)
		perf_rings_finish(collector->rings);
}

static void none_free(struct collector *base)
{
	struct none_collector *collector = (struct none_collector *)base;
	g_clear_pointer(&collector->cpus, cpu_watch_free);
	g_clear_pointer(&collector->task_events, task_timers_free);
	g_clear_pointer(&collector->rings, perf_rings_free);
	g_free(collector);
}

const struct collector_type none_collector_type = {
	.name = "none",
	.open = none_open,
	.start = none_start,
	.stop = none_stop,
	.free = none_free,
};
