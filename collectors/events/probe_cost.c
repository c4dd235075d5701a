/* A hit's cost is nearly all the kernel's, and differs tenfold between machines: a hypervisor makes
 * a single step dear. So profd times both traps on itself, and takes each cost as a share of one.
 */
#include "collectors/events/probe_cost.h"

#include <signal.h>

#include "arch/trap.h"
#include "base/clock.h"
#include "base/descriptor.h"
#include "base/text/figures.h"
#include "collectors/cpu_usage.h"
#include "collectors/events/kernel_event.h"
#include "stacks/target/image/safe_open.h"

#define NOTABLE_SLOWDOWN 0.1
/* The kernel counts CPU time in ticks of 10 ms. */
#define NOTABLE_COST (20 * MILLISECOND)
/* Before that, a program's start would be taken for its habit. */
#define FIRST_JUDGING SECOND
#define READING_INTERVAL (500 * MILLISECOND)
/* Fewer are not worth the timing. */
#define FEWEST_TIMED_HITS 100
#define TIMING_ROUNDS 8
#define TRAPS_IN_A_ROUND 4

/* In breakpoint traps with their signals. docs/performance.md has the measurements. */
#define COST_OF_OTHER_CALL 0.11
#define COST_OF_COPY 1.5
static const double costs_by_kind[] = {
	[KERNEL_EVENT_SOFTWARE] = 0.2,	   [KERNEL_EVENT_HARDWARE] = 2,
	[KERNEL_EVENT_SYSTEM_CALL] = 0.22, [KERNEL_EVENT_TRACEPOINT] = 0.15,
	[KERNEL_EVENT_UPROBE] = 0.38,	   [KERNEL_EVENT_USDT] = 0.38,
};

struct event_cost {
	/* In nanoseconds; 0 until it is needed. */
	double of_hit;
	/* Of this round. */
	uint64_t hits, total;
	bool is_named;
};

struct probe_costs {
	struct capture *capture;
	/* NULL where the capture's total has one. */
	struct cpu_usage *usage;
	uint64_t next_reading, last_used;
	double breakpoint_time;
	struct event_cost each[MOST_KERNEL_EVENTS];
};

struct probe_costs *probe_costs_new(struct capture *capture)
{
	struct probe_costs *costs = g_new0(struct probe_costs, 1);
	costs->capture = capture;
	if (!capture->total)
		costs->usage = cpu_usage_new(&capture->options->scope, capture->processes, false);
	costs->next_reading = clock_now() + READING_INTERVAL;
	return costs;
}

void probe_costs_free(struct probe_costs *costs)
{
	g_clear_pointer(&costs->usage, cpu_usage_free);
	g_free(costs);
}

static void on_trap(int number, siginfo_t *details, void *context)
{
	trap_end_step(context);
}

/* By the quickest round, which nothing has interrupted. */
static double time_trap(void (*trap)(void))
{
	struct sigaction action = { .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO }, old_action;
	sigset_t traps, old_mask;
	sigemptyset(&traps);
	sigaddset(&traps, SIGTRAP);
	sigaction(SIGTRAP, &action, &old_action);
	pthread_sigmask(SIG_UNBLOCK, &traps, &old_mask);
	uint64_t least = UINT64_MAX;
	for (int round = 0; round < TIMING_ROUNDS; round++) {
		uint64_t start = clock_now();
		for (int i = 0; i < TRAPS_IN_A_ROUND; i++)
			trap();
		uint64_t time = clock_now() - start;
		least = MIN(least, time);
	}
	pthread_sigmask(SIG_SETMASK, &old_mask, NULL);
	sigaction(SIGTRAP, &old_action, NULL);
	return (double)least / TRAPS_IN_A_ROUND;
}

static double breakpoint_time(struct probe_costs *costs)
{
	if (!costs->breakpoint_time)
		costs->breakpoint_time = time_trap(trap_at_breakpoint);
	return costs->breakpoint_time;
}

/* A worker of the service has only the path. */
static bool is_stepped(const struct probe_site *site)
{
	auto_close int own = site->file < 0 ? open_regular_file(OWN_ROOT, site->path) : -1;
	uint8_t code[2];
	return pread(MAX(site->file, own), code, sizeof(code), (off_t)site->offset) ==
		       sizeof(code) &&
	       trap_needs_step(code);
}

static double cost_of_hit(struct probe_costs *costs, const struct kernel_event *event)
{
	/* A clock interrupts, as a hardware counter does. */
	double cost = breakpoint_time(costs) *
		      costs_by_kind[event->counts_time ? KERNEL_EVENT_HARDWARE : event->kind];
	guint stepped = 0, count = event->kind == KERNEL_EVENT_UPROBE ? event->sites->len : 0;
	for (guint i = 0; i < count; i++)
		stepped += is_stepped(&g_array_index(event->sites, struct probe_site, i));
	/* The signal takes about as long as the breakpoint that comes before a true step. */
	return stepped ? cost + (time_trap(trap_after_step) - cost) * stepped / count : cost;
}

uint64_t probe_costs_add(struct probe_costs *costs, unsigned index, uint64_t hits,
			 uint64_t other_time)
{
	struct event_cost *cost = &costs->each[index];
	if (!cost->of_hit && hits >= FEWEST_TIMED_HITS)
		cost->of_hit =
			cost_of_hit(costs, &costs->capture->options->kernel_events->each[index]);
	uint64_t time = (uint64_t)(cost->of_hit * (double)hits) + other_time;
	cost->hits += hits;
	cost->total += time;
	return time;
}

static uint64_t time_of(struct probe_costs *costs, uint64_t count, double cost)
{
	return count < FEWEST_TIMED_HITS
		       ? 0
		       : (uint64_t)(cost * breakpoint_time(costs) * (double)count);
}

uint64_t probe_costs_of_other_calls(struct probe_costs *costs, uint64_t count)
{
	return time_of(costs, count, COST_OF_OTHER_CALL);
}

uint64_t probe_costs_of_copies(struct probe_costs *costs, uint64_t count)
{
	return time_of(costs, count, COST_OF_COPY);
}

/* The most that the targets may have used; 0 without a new reading. */
static uint64_t read_cpu_time(struct probe_costs *costs, bool is_last)
{
	uint64_t now = clock_now();
	if (costs->usage && !is_last && now < costs->next_reading)
		return 0;
	costs->next_reading = now + READING_INTERVAL;
	struct cpu_reading reading = costs->usage ? cpu_usage_read(costs->usage)
						  : cpu_total_last_reading(costs->capture->total);
	bool is_new = reading.used != costs->last_used;
	costs->last_used = reading.used;
	return is_last || (is_new && now > costs->capture->start_time + FIRST_JUDGING)
		       ? reading.used + reading.doubt + reading.step
		       : 0;
}

/* The targets would have used the CPU time @alone without any event. */
static void name_event(struct capture *capture, const struct kernel_event *event,
		       const struct event_cost *cost, uint64_t alone)
{
	bool is_call = event->kind == KERNEL_EVENT_SYSTEM_CALL;
	/* No totals: the note also goes into exports that leave some processes out. */
	g_autofree char *cause =
		cost->hits ? g_strdup_printf(
				     "each hit%s took an estimated %s of CPU time",
				     is_call ? ", with its share of the checks of all other calls,"
					     : "",
				     figure_time(cost->total / cost->hits).text)
			   : g_strdup("each of their other calls is checked");
	capture_note(
		capture, "%s slows its targets by about %s%% in the first %s: %s.\n%s", event->name,
		figure_count((100 * cost->total + alone - 1) / alone).text,
		figure_time(clock_now() - capture->start_time).text, cause,
		kernel_event_is_probe(event)
			? "Probe a place that is reached less often, and record CPU time apart."
			: "The counts hold. Record CPU time apart, without this event.");
}

void probe_costs_judge(struct probe_costs *costs, bool is_last)
{
	const struct kernel_events *events = costs->capture->options->kernel_events;
	uint64_t used = read_cpu_time(costs, is_last), own = used;
	for (unsigned i = 0; i < events->count; i++)
		own -= MIN(own, costs->each[i].total);
	/* The estimates may leave the targets no time at all. */
	uint64_t alone = MAX(own, used / 20);
	for (unsigned i = 0; i < events->count; i++) {
		struct event_cost *cost = &costs->each[i];
		if (used && !cost->is_named && cost->total >= NOTABLE_COST &&
		    (double)cost->total > NOTABLE_SLOWDOWN * (double)alone) {
			name_event(costs->capture, &events->each[i], cost, alone);
			cost->is_named = true;
		}
		cost->hits = cost->total = 0;
	}
}
