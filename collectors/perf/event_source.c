/* Opens an event for each rung, site, task and CPU, and switches them by their rung. */
#include "collectors/perf/event_source.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "collectors/events/tracepoints.h"
#include "collectors/kernel_settings.h"
#include "collectors/perf/copied_stack.h"

/* For each thread or CPU. It is no round number, so that it is in step with little. */
#define COUNTER_FREQUENCY 997
/* A task's counters are switched one CPU after another, which loses less than this part. */
#define HARMLESS_GAP 1000
#define MOST_THREADS_REMEMBERED 16384

struct opened_event {
	int descriptor, task, cpu;
	/* NO_RUNG for one that only counts. */
	int rung;
	bool counts, is_on_task;
};

static void opened_close(void *opened)
{
	close(((struct opened_event *)opened)->descriptor);
}

static struct opened_event *opened_at(const struct event_source *source, guint index)
{
	return &g_array_index(source->opened, struct opened_event, index);
}

gboolean event_source_init(struct event_source *source, const struct kernel_event *event,
			   uint32_t number, GError **error)
{
	/* These tracepoints add nanoseconds at each hit, far more than any period of a ladder. */
	bool adds_time =
		event->kind == KERNEL_EVENT_TRACEPOINT &&
		g_ascii_strncasecmp(event->what, "sched_stat_", strlen("sched_stat_")) == 0;
	*source = (struct event_source){
		.event = *event,
		.number = number,
		.has_frequency =
			event->kind == KERNEL_EVENT_HARDWARE || event->counts_time || adds_time,
		.ladder = period_ladder_new(kernel_event_is_probe(event), clock_now()),
		.opened = g_array_new(FALSE, FALSE, sizeof(struct opened_event)),
		.rungs = g_hash_table_new(NULL, NULL),
		.sampled_threads = g_hash_table_new(NULL, NULL),
	};
	g_array_set_clear_func(source->opened, opened_close);
	source->event.counts_time |= adds_time;
	if (source->has_frequency)
		source->ladder = (struct period_ladder){ .count = 1, .chosen = { NO_RUNG, 0, 1 } };
	if (event->kind != KERNEL_EVENT_SYSTEM_CALL)
		return TRUE;
	source->event.config = tracepoint_find("raw_syscalls", "sys_enter", error);
	return source->event.config != 0;
}

void event_source_clear(struct event_source *source)
{
	g_array_unref(source->opened);
	g_hash_table_unref(source->rungs);
	g_hash_table_unref(source->sampled_threads);
}

struct perf_event_attr event_target_attr(const struct event_target *target)
{
	struct perf_event_attr attr = perf_idle_attr();
	attr.inherit = target->inherits;
	attr.disabled = target->start != START_AT_ONCE;
	attr.enable_on_exec = target->start == START_AT_EXEC;
	attr.read_format = COUNTER_READ_FORMAT;
	return attr;
}

static bool is_in(struct rung_choice choice, int rung)
{
	return rung != NO_RUNG && (rung == choice.fine || rung == choice.coarse);
}

/* The kernel refuses more than its limit, which it lowers where interrupts take long. */
static uint64_t counter_frequency(void)
{
	return MIN(COUNTER_FREQUENCY,
		   kernel_setting("kernel/perf_event_max_sample_rate", COUNTER_FREQUENCY));
}

static struct perf_event_attr attr_of_rung(const struct event_source *source,
					   const struct event_target *target, int rung,
					   uint32_t copy_size)
{
	struct perf_event_attr attr = event_target_attr(target);
	if (rung == NO_RUNG)
		return attr;
	perf_attr_add_stack(&attr, copy_size);
	if (!is_in(source->ladder.chosen, rung)) {
		attr.disabled = 1;
		attr.enable_on_exec = 0;
	}
	/* With a fixed period, asking for it has the kernel sample every hit. */
	attr.freq = source->has_frequency;
	attr.sample_period = attr.freq ? counter_frequency() : source->ladder.periods[rung];
	attr.sample_type |= attr.freq ? PERF_SAMPLE_PERIOD : 0;
	if (source->event.kind == KERNEL_EVENT_SYSTEM_CALL) {
		attr.sample_type |= PERF_SAMPLE_RAW;
		attr.exclude_callchain_kernel = 1;
	}
	return attr;
}

/* A sole coarse rung is always on, so its count is the total. */
static bool needs_counter(const struct event_source *source)
{
	return source->ladder.count > source->ladder.first_coarse + 1;
}

static int open_one(struct event_source *source, const struct event_target *target,
		    const struct ring_pair *rings, unsigned site, int rung, int cpu, GError **error)
{
	struct perf_event_attr attr = attr_of_rung(source, target, rung, rings->copy_size);
	bool is_coarse = rung >= source->ladder.first_coarse;
	g_autoptr(GError) why = NULL;
	int descriptor = kernel_event_open(&source->event, site, &attr, target->task, cpu,
					   target->flags, &why);
	if (descriptor < 0) {
		int failure = errno;
		/* It was opened as it was resolved, so this CPU is a core of another kind. */
		if (failure == ENOENT && source->event.kind == KERNEL_EVENT_HARDWARE)
			return 0;
		g_propagate_error(error, g_steal_pointer(&why));
		return failure;
	}
	struct opened_event opened = { descriptor,
				       target->task,
				       cpu,
				       rung,
				       needs_counter(source) ? rung == NO_RUNG : is_coarse,
				       target->task != EVERY_TASK && !target->flags };
	g_array_append_val(source->opened, opened);
	if (rung == NO_RUNG)
		return 0;
	uint64_t id = 0;
	ioctl(opened.descriptor, PERF_EVENT_IOC_ID, &id);
	g_hash_table_insert(source->rungs, GSIZE_TO_POINTER(id), GINT_TO_POINTER(rung + 1));
	perf_rings_connect(is_coarse ? rings->coarse : rings->fine,
			   &(struct cpu_event){ opened.descriptor, cpu });
	return 0;
}

int event_source_add(struct event_source *source, const struct event_target *target,
		     const struct ring_pair *rings, GError **error)
{
	bool is_on_cpus = target->task == EVERY_TASK || target->flags;
	int failure = 0;
	for (guint i = 0; needs_counter(source) && i < (is_on_cpus ? target->cpus->len : 1); i++)
		failure = failure
				  ?: open_one(source, target, rings, 0, NO_RUNG,
					      is_on_cpus ? g_array_index(target->cpus, int, i)
							 : ANY_CPU,
					      error);
	for (unsigned site = 0; site < MAX(source->event.sites->len, 1); site++)
		for (int rung = source->ladder.count - 1; rung >= 0; rung--)
			for (guint i = 0; i < target->cpus->len; i++)
				failure = failure
						  ?: open_one(source, target, rings, site, rung,
							      g_array_index(target->cpus, int, i),
							      error);
	return failure;
}

static struct counter_reading read_counter(const struct opened_event *opened)
{
	struct counter_reading reading = { 0 };
	return opened->counts && read(opened->descriptor, &reading, sizeof(reading)) > 0
		       ? reading
		       : (struct counter_reading){ 0 };
}

/* A task's events are enabled on every CPU while it runs on one, so their times do not add up. */
static struct counter_reading sum_counters(const struct event_source *source, int task, int cpu)
{
	struct counter_reading sum = { 0 };
	uint64_t task_enabled = 0;
	for (guint i = 0; i < source->opened->len; i++) {
		const struct opened_event *opened = opened_at(source, i);
		if ((task && opened->task != task) || (cpu != EVERY_CPU && opened->cpu != cpu))
			continue;
		struct counter_reading reading = read_counter(opened);
		if (!opened->is_on_task || !i || opened_at(source, i - 1)->task != opened->task)
			task_enabled = 0;
		sum.count += reading.count;
		sum.time_running += reading.time_running;
		sum.time_enabled += reading.time_enabled - MIN(reading.time_enabled, task_enabled);
		task_enabled = MAX(task_enabled, reading.time_enabled);
	}
	return sum;
}

static struct counter_reading add_readings(struct counter_reading a, struct counter_reading b)
{
	return (struct counter_reading){ a.count + b.count, a.time_enabled + b.time_enabled,
					 a.time_running + b.time_running };
}

void event_source_drop(struct event_source *source, int task, int cpu)
{
	source->closed = add_readings(source->closed, sum_counters(source, task, cpu));
	for (guint i = source->opened->len; i-- > 0;)
		if ((!task || opened_at(source, i)->task == task) &&
		    (cpu == EVERY_CPU || opened_at(source, i)->cpu == cpu))
			g_array_remove_index(source->opened, i);
}

struct hit_total event_source_total(const struct event_source *source)
{
	struct counter_reading sum =
		add_readings(source->closed, sum_counters(source, 0, EVERY_CPU));
	struct hit_total total = { .source = source->number, .count = sum.count };
	if (source->event.kind == KERNEL_EVENT_HARDWARE) {
		total.time_enabled = sum.time_enabled;
		bool has_gap =
			sum.time_running < sum.time_enabled - sum.time_enabled / HARMLESS_GAP;
		total.time_running = has_gap ? sum.time_running : sum.time_enabled;
	}
	return total;
}

/* Those of @rungs that are not among @except. */
static void control(const struct event_source *source, unsigned long request,
		    struct rung_choice rungs, struct rung_choice except)
{
	for (guint i = 0; i < source->opened->len; i++) {
		const struct opened_event *opened = opened_at(source, i);
		if (is_in(rungs, opened->rung) && !is_in(except, opened->rung))
			ioctl(opened->descriptor, request, 0);
	}
}

/* The count begins first and ends last, so that it has every hit that was sampled. */
static void control_counters(const struct event_source *source, unsigned long request)
{
	for (guint i = 0; i < source->opened->len; i++)
		if (opened_at(source, i)->counts)
			ioctl(opened_at(source, i)->descriptor, request, 0);
}

static const struct rung_choice no_rungs = { NO_RUNG, NO_RUNG, 0 };

void event_source_start(struct event_source *source)
{
	control_counters(source, PERF_EVENT_IOC_ENABLE);
	control(source, PERF_EVENT_IOC_ENABLE, source->ladder.chosen, no_rungs);
}

void event_source_stop(struct event_source *source)
{
	control(source, PERF_EVENT_IOC_DISABLE, source->ladder.chosen, no_rungs);
	control_counters(source, PERF_EVENT_IOC_DISABLE);
}

int event_source_rung_of(const struct event_source *source, uint64_t event_id)
{
	return GPOINTER_TO_INT(g_hash_table_lookup(source->rungs, GSIZE_TO_POINTER(event_id))) - 1;
}

void event_source_meet(struct event_source *source, pid_t tid)
{
	if (g_hash_table_size(source->sampled_threads) == MOST_THREADS_REMEMBERED)
		g_hash_table_remove_all(source->sampled_threads);
	source->ladder.new_threads +=
		g_hash_table_add(source->sampled_threads, GINT_TO_POINTER(tid));
}

void event_source_turn(struct event_source *source)
{
	if (source->has_frequency)
		return;
	struct rung_choice old = source->ladder.chosen;
	struct rung_choice next = period_ladder_choose(&source->ladder, clock_now());
	if (next.fine == old.fine && next.coarse == old.coarse && next.turns == old.turns)
		return;
	control(source, PERF_EVENT_IOC_ENABLE, next, old);
	period_ladder_switch(&source->ladder, next, clock_now());
	control(source, PERF_EVENT_IOC_DISABLE, old, next);
}
