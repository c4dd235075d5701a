/* Starts and stops the sources, gives each its turns, and passes their totals on. */
#include "collectors/perf/event_sampler.h"

#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "collectors/events/probe_cost.h"
#include "collectors/perf/call_tracker.h"
#include "collectors/perf/copied_stack.h"
#include "collectors/perf/event_sampler_state.h"
#include "collectors/perf/probe_threads.h"

/* A turn may make a system call for each event, so many events make it longer. */
#define SHORTEST_TURN_MS 10
#define EVENTS_FOR_EACH_MS 50
#define TURNS_BETWEEN_TOTALS 5
#define TURNS_BETWEEN_CPU_CHECKS 20

void event_sampler_free(struct event_sampler *sampler)
{
	g_clear_handle_id(&sampler->timeout, g_source_remove);
	for (unsigned i = 0; i < sampler->source_count; i++)
		event_source_clear(&sampler->sources[i]);
	g_clear_pointer(&sampler->costs, probe_costs_free);
	probed_code_free(sampler->probed_code);
	g_array_unref(sampler->call_events);
	g_array_unref(sampler->sentinels);
	g_clear_pointer(&sampler->calls, call_tracker_free);
	g_clear_pointer(&sampler->probes, probe_threads_free);
	ring_pair_clear(&sampler->rings);
	descriptor_close(&sampler->cgroup);
	g_free(sampler);
}

struct event_sampler *event_sampler_open(const struct sampling_options *options, GError **error)
{
	struct event_sampler *sampler = g_new0(struct event_sampler, 1);
	sampler->scope = &options->scope;
	sampler->call_events = cpu_events_new();
	sampler->sentinels = cpu_events_new();
	sampler->cgroup = EVERY_TASK;
	sampler->probed_code = probed_code_new();
	if (event_sampler_place(sampler, options, error))
		return sampler;
	event_sampler_free(sampler);
	return NULL;
}

struct probed_code *event_sampler_probed_code(const struct event_sampler *sampler)
{
	return sampler->probed_code;
}

static void pass_totals(struct event_sampler *sampler, bool is_last)
{
	for (unsigned i = 0; i < sampler->source_count; i++) {
		struct hit_total total = event_source_total(&sampler->sources[i]);
		if (sampler->sources[i].event.kind == KERNEL_EVENT_SYSTEM_CALL) {
			/* A total never falls, so the tracker must have seen what it counts. */
			capture_drain(sampler->capture);
			call_tracker_complete(sampler->calls, &total);
		}
		uint64_t copies = sampler->copy_counts[i];
		total.cost = probe_costs_add(
			sampler->costs, i, sampler->sources[i].has_frequency ? copies : total.count,
			probe_costs_of_copies(sampler->costs, copies));
		capture_set_total(sampler->capture, &total);
	}
	probe_costs_judge(sampler->costs, is_last);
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
	probed_code_sweep(sampler->probed_code);
	if (sampler->sentinels->len && sampler->turn_count % TURNS_BETWEEN_CPU_CHECKS == 0)
		event_sampler_cover_cpus(sampler);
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
