/* Joins the parts of the BPF collector. */
#include "collectors/bpf/bpf_collector.h"

#include <errno.h>
#include <linux/version.h>

#include "collectors/bpf/hit_records.h"
#include "collectors/bpf/record_ring.h"
#include "collectors/bpf/record_stack.h"
#include "collectors/bpf/thread_polls.h"
#include "collectors/bpf/wake_records.h"
#include "collectors/cpu_usage.h"
#include "collectors/kernel_settings.h"
#include "collectors/perf/cpu_watch.h"
#include "collectors/perf/perf_ring.h"
#include "collectors/perf/timer_period.h"
#include "collectors/remap_watch.h"
#include "collectors/time_accounting.h"
#include "stacks/target/broker.h"

struct bpf_collector {
	struct collector base;
	struct perf_rings *process_rings;
	struct sampler *sampler;
	struct record_ring *ring;

	struct capture *capture;
	struct rule_uploader *uploader;
	struct managed_records *managed;
	struct engine_records *engines;
	struct thread_polls *polls;
	struct hit_records *hits;
	struct timer_period pacing;
	struct cpu_watch *cpus;
	uint64_t lost_samples;
};

static void bpf_free(struct collector *base)
{
	struct bpf_collector *collector = (struct bpf_collector *)base;
	g_clear_pointer(&collector->cpus, cpu_watch_free);
	timer_period_stop(&collector->pacing);
	if (collector->capture)
		collector->capture->after_drain = NULL;
	g_clear_pointer(&collector->polls, thread_polls_free);
	g_clear_pointer(&collector->hits, hit_records_free);
	g_clear_pointer(&collector->engines, engine_records_free);
	g_clear_pointer(&collector->managed, managed_records_free);
	g_clear_pointer(&collector->uploader, rule_uploader_free);
	g_clear_pointer(&collector->ring, record_ring_free);
	g_clear_pointer(&collector->sampler, sampler_free);
	g_clear_pointer(&collector->process_rings, perf_rings_free);
	g_free(collector);
}

static struct collector *bpf_open(const struct sampling_options *options, uint32_t frequency,
				  GError **error)
{
	struct bpf_collector *collector = g_new0(struct bpf_collector, 1);
	struct sampler *sampler = collector->sampler = sampler_open(options, error);
	if (sampler)
		collector->ring =
			record_ring_open(sampler->ring_descriptor, sampler->ring_size, error);
	if (collector->ring)
		collector->process_rings =
			perf_rings_open(PROCESS_RING_SIZE, &options->scope, error);
	if (collector->process_rings)
		return &collector->base;
	bpf_free(&collector->base);
	return NULL;
}

static void bpf_give_up_control(struct collector *base)
{
	sampler_give_up_control(((struct bpf_collector *)base)->sampler);
}

static void read_registers(const struct stack_record *record, bool has_fp,
			   struct registers *registers)
{
	if (record_details(record)) {
		registers_from_kernel(registers, &record_details(record)->registers);
		return;
	}
	register_set(registers, REGISTER_IP, record->ip);
	register_set(registers, REGISTER_SP, record->sp);
	if (has_fp)
		register_set(registers, REGISTER_FP, record->fp);
}

/* A tick that falls due while the last is still being served is never made up for. */
static uint64_t skipped_time(const struct stack_record *record, uint64_t period)
{
	uint64_t ticks = ((uint64_t)record->gap * GAP_UNIT + period / 2) / period;
	return (MAX(ticks, 1) - 1) * period;
}

static void take_record(void *data, const struct stack_record *record)
{
	struct bpf_collector *collector = data;
	struct capture *capture = collector->capture;
	if (record->flags & (RECORD_IS_CODE | RECORD_IS_MANAGED)) {
		managed_records_take(collector->managed, record);
		return;
	}
	if (record->flags & RECORD_IS_OF_ENGINE) {
		engine_records_take(collector->engines, record);
		return;
	}
	if (record->flags & RECORD_IS_OF_HIT) {
		hit_records_take(collector->hits, record);
		return;
	}
	/* Inside a pid namespace, a thread gives up its number shortly before it stops running. */
	pid_t pid = (pid_t)record->pid, tid = record->tid ? (pid_t)record->tid : pid;
	struct thread *thread = process_table_thread(capture->processes, pid, tid);
	bool has_origin = capture->options->tells_origins;
	if (capture->total && !(record->flags & RECORD_IS_HIT))
		cpu_total_add(capture->total,
			      timer_period_weight(&collector->pacing, record->time));
	if (thread->process->is_before_command)
		return;
	bool is_poll = record->flags & RECORD_IS_POLL;
	if (has_origin && !capture->sink->admits(capture->sink, thread, record->origin)) {
		if (is_poll)
			time_accounting_drop(capture->accounting, thread);
		return;
	}

	struct sample sample = sample_of(thread, record->time);
	if (has_origin)
		sample.origin = record->origin;
	bool is_for_blame = record->flags & RECORD_IS_FOR_BLAME;
	if (is_for_blame && !(record->flags & RECORD_ON_CPU)) {
		wake_records_take(capture, &sample, (const struct wake_record *)record);
		return;
	}
	g_autoptr(stack) stack = NULL;
	if (!is_poll || !(record->flags & RECORD_ON_CPU)) {
		sample.stack = stack =
			record_stack(record, capture, thread->process, collector->uploader,
				     collector->managed, collector->engines);
		if (!(record->flags & RECORD_KERNEL_ONLY))
			read_registers(record, !has_origin, &sample.registers);
	}
	if (is_for_blame) {
		capture->sink->take_awake(capture->sink, &sample);
	} else if (record->flags & RECORD_IS_HIT) {
		hit_records_take_stack(collector->hits, record, &sample);
	} else if (!is_poll) {
		sample.cpu = record->cpu;
		if (!(record->flags & RECORD_KERNEL_ONLY))
			remap_watch_add_sizes(capture->remaps, &sample, record->sizes);
		sample.weight = timer_period_weight(&collector->pacing, record->time);
		cpu_usage_add_sample(thread->process, sample.time,
				     skipped_time(record, sample.weight));
		capture_take_running(capture, &sample);
	} else if (collector->polls) {
		thread_polls_take(collector->polls, record, &sample);
	}
}

static void after_drain(void *data)
{
	struct bpf_collector *collector = data;
	rule_uploader_publish(collector->uploader);
	engine_records_publish(collector->engines);
	if (managed_records_settle(collector->managed) && collector->polls)
		thread_polls_see_all(collector->polls);
	if (collector->hits)
		hit_records_settle(collector->hits);
	if (!collector->base.frequency)
		return;
	uint64_t lost = __atomic_load_n(collector->sampler->lost_samples.words, __ATOMIC_RELAXED);
	if (lost == collector->lost_samples)
		return;
	capture_count_loss(collector->capture, LOST_SAMPLES, "ring full",
			   lost - collector->lost_samples);
	collector->lost_samples = lost;
	collector->pacing.must_slow_down = true;
}

int bpf_collector_open_for_engines(const struct collector *collector, bool wants_table)
{
	errno = EPERM;
	if (collector->type != &bpf_collector_type)
		return -1;
	struct sampler *sampler = ((const struct bpf_collector *)collector)->sampler;
	sampler_add_engines(sampler, ALL_ENGINES);
	errno = EAGAIN;
	return sampler->late_load ? -1
				  : dup(wants_table ? sampler->uploaded_engines_descriptor
						    : sampler->poll_program);
}

int bpf_collector_open_timer(const struct collector *collector, int cpu, bool is_one_shot)
{
	if (collector->type == &bpf_collector_type)
		return sampler_open_timer(((const struct bpf_collector *)collector)->sampler, cpu,
					  is_one_shot);
	errno = EPERM;
	return -1;
}

int bpf_collector_probe_process(const struct collector *collector, pid_t pid)
{
	if (collector->type != &bpf_collector_type)
		return EPERM;
	const struct hit_programs *hits = ((const struct bpf_collector *)collector)->sampler->hits;
	/* Unlike those of links_new(), these stay open. */
	g_autoptr(GArray) links = g_array_new(FALSE, FALSE, sizeof(int));
	return hits ? hit_programs_plant(hits, pid, pid, false, links) : EPERM;
}

static int cover_cpu(void *data, int cpu)
{
	struct bpf_collector *collector = data;
	GArray *timers = collector->sampler->timers;
	bool is_new;
	int failure = perf_rings_cover(collector->process_rings, cpu, &is_new);
	if (is_new)
		cpu_events_drop(timers, cpu);
	if (is_new && collector->polls)
		thread_polls_renew_cpu(collector->polls, cpu);
	if (failure || cpu_events_have(timers, cpu))
		return failure;
	int timer = broker_exists() ? broker_open_by_id(BROKER_CPU_TIMER, cpu)
				    : sampler_open_timer(collector->sampler, cpu, false);
	if (timer < 0)
		return errno;
	struct cpu_event event = { timer, cpu };
	if (collector->base.frequency)
		timer_period_add_timer(&collector->pacing, event);
	else
		g_array_append_val(timers, event);
	return 0;
}

static void bpf_start(struct collector *base, struct capture *capture)
{
	struct bpf_collector *collector = (struct bpf_collector *)base;
	struct sampler *sampler = collector->sampler;
	collector->capture = capture;
	collector->uploader = rule_uploader_new(capture, sampler->rule_slots,
						sampler->uploaded_processes_descriptor);
	collector->managed = managed_records_new(capture, sampler);
	capture->after_drain = after_drain;
	capture->after_drain_data = collector;

	perf_rings_start(collector->process_rings, capture, NULL);
	record_ring_start(collector->ring, capture, take_record, collector);
	process_table_read_scope(capture->processes);
	managed_records_tell_of_scope(collector->managed);
	collector->engines = engine_records_new(capture, sampler);
	if (capture->options->mode == SAMPLE_WALL_TIME)
		collector->polls = thread_polls_start(sampler, capture, base->frequency);
	if (base->frequency)
		timer_period_start(&collector->pacing, capture, sampler->timers, base->frequency);
	collector->cpus = cpu_watch_new(capture, cover_cpu, collector);
	/* In wall mode the weights come from each thread's own clocks. */
	if (capture->options->mode == SAMPLE_CPU_TIME)
		capture_check_total(capture,
				    (struct cpu_total_options){
					    WEIGHED_BY_CPU_TIMERS, base->frequency,
					    .cause = capture->options->scope.is_for_owner
							     ? MISSED_BY_CPU_TIMERS
							     ", or in programs with other rights"
							     : MISSED_BY_CPU_TIMERS });
	if (sampler->hits)
		collector->hits = hit_records_start(sampler->hits, capture);
}

static void bpf_stop(struct collector *base)
{
	struct bpf_collector *collector = (struct bpf_collector *)base;
	g_clear_pointer(&collector->cpus, cpu_watch_free);
	if (collector->capture->total)
		cpu_total_stop(collector->capture->total);
	timer_period_stop(&collector->pacing);
	if (collector->hits)
		hit_records_stop(collector->hits);
	capture_drain(collector->capture);
	g_clear_pointer(&collector->polls, thread_polls_free);
	perf_rings_finish(collector->process_rings);
}

/* From 5.19, reading user memory in an interrupt could wait for a lock that the interrupted code
 * holds (Debian bug 1033398). The cure is in 6.4, and went back into 6.1 and 6.3. */
static const char *bpf_danger(void)
{
	uint32_t version = kernel_version();
	bool is_cured = version >= KERNEL_VERSION(6, 3, 10) ||
			(version >= KERNEL_VERSION(6, 1, 36) && version < KERNEL_VERSION(6, 2, 0));
	if (is_cured || version < KERNEL_VERSION(6, 1, 0))
		return NULL;
	return "this kernel can lock up when BPF reads user memory.\n"
	       "Update it to 6.1.36, 6.3.10 or later.";
}

const struct collector_type bpf_collector_type = {
	.name = "bpf",
	.default_cpu_frequency = 999,
	.open = bpf_open,
	.give_up_control = bpf_give_up_control,
	.start = bpf_start,
	.stop = bpf_stop,
	.free = bpf_free,
	.danger = bpf_danger,
};
