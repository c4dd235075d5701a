/* Events have the first tallies, and are the sources of the same numbers. A system call has one
 * tally, however many events name it. */
#include "collectors/bpf/hit_records.h"

#include <inttypes.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "collectors/bpf/blocked_calls.h"
#include "collectors/bpf/held_records.h"
#include "collectors/bpf/probe_planter.h"
#include "collectors/events/probe_cost.h"
#include "collectors/perf/perf_event.h"
#include "collectors/wall/system_calls.h"
#include "collectors/wall/wait_objects.h"

/* A counter of threads costs a system call for each. */
#define TOTALS_INTERVAL (50 * MILLISECOND)
#define MOST_OPEN_EXECS 4096

struct hit_records {
	struct hit_programs *programs;
	struct capture *capture;
	struct hit_state *state;
	/* By tally. */
	uint16_t call_numbers[MOST_KERNEL_EVENTS + CALL_NUMBERS];
	GPtrArray *held;
	/* Of struct sample, by pid: the entries of execs that have not returned. */
	GHashTable *execs;
	struct wait_objects *files;
	/* NULL unless some probe is planted in each process by itself. */
	struct probe_planter *planter;
	/* NULL until a stranger has hit a probe that is everywhere. */
	struct probe_planter *replacer;
	struct probe_costs *costs;
	uint64_t totals_time, lost[HIT_LOSSES];
};

static void exec_free(void *data)
{
	struct sample *entry = data;
	stack_unref(entry->stack);
	thread_unref(entry->thread);
	g_free(entry);
}

static void pass_on(struct hit_records *records, const struct sample *sample,
		    const struct hit_facts *facts, const struct descriptor_facts *file)
{
	const struct kernel_events *events = records->programs->events;
	struct hit hit = { facts->tally, *sample, facts->duration, facts->bytes };
	hit.sample.weight = facts->weight;
	if (facts->tally < events->count) {
		capture_take_hit(records->capture, &hit);
		return;
	}
	uint16_t number = records->call_numbers[facts->tally];
	hit.sample.system_call = system_call_name(number);
	hit.sample.wait_object = wait_objects_find_file(records->files, file);
	for (hit.source = 0; hit.source < events->count; hit.source++)
		if (kernel_event_has_call(&events->each[hit.source], number))
			capture_take_hit(records->capture, &hit);
}

void hit_records_take(struct hit_records *records, const struct stack_record *record)
{
	const struct hit_record *hit = (const void *)record;
	if (hit->facts.stack != HIT_STACK_CAME_EARLIER) {
		held_records_keep(records->held, record,
				  offsetof(struct hit_record, file.name) +
					  MIN(hit->file.name_size, sizeof(hit->file.name)));
		return;
	}
	const struct sample *entry =
		g_hash_table_lookup(records->execs, GUINT_TO_POINTER(record->pid));
	if (!entry) {
		capture_count_loss(records->capture, LOST_HITS, "ring full", 1);
		return;
	}
	struct sample sample = sample_of(entry->thread, record->time);
	sample.stack = entry->stack;
	sample.origin = entry->origin;
	pass_on(records, &sample, &hit->facts, &hit->file);
	g_hash_table_remove(records->execs, GUINT_TO_POINTER(record->pid));
}

void hit_records_take_stack(struct hit_records *records, const struct stack_record *record,
			    const struct sample *sample)
{
	const struct hit_record *hit = held_records_find(records->held, record);
	if (!hit)
		return;
	struct sample taken = *sample;
	taken.cpu = hit->facts.cpu;
	if (hit->facts.stack == HIT_STACK_FOLLOWS) {
		pass_on(records, &taken, &hit->facts, &hit->file);
		return;
	}
	if (g_hash_table_size(records->execs) >= MOST_OPEN_EXECS)
		g_hash_table_remove_all(records->execs);
	g_rc_box_acquire(taken.stack);
	thread_ref(taken.thread);
	g_hash_table_insert(records->execs, GUINT_TO_POINTER(record->pid),
			    g_memdup2(&taken, sizeof(taken)));
}

static struct hit_tally *tally_of(const struct hit_records *records, uint32_t cpu, uint32_t tally)
{
	const struct hit_programs *programs = records->programs;
	return (struct hit_tally *)programs->tallies.words +
	       (size_t)cpu * programs->settings.tally_count + tally;
}

static void add_tally(struct hit_tally *sum, const struct hit_tally *part)
{
	sum->count += __atomic_load_n(&part->count, __ATOMIC_RELAXED);
	sum->duration += __atomic_load_n(&part->duration, __ATOMIC_RELAXED);
	sum->bytes += __atomic_load_n(&part->bytes, __ATOMIC_RELAXED);
	sum->samples += __atomic_load_n(&part->samples, __ATOMIC_RELAXED);
	sum->capture_time += __atomic_load_n(&part->capture_time, __ATOMIC_RELAXED);
}

static struct hit_tally sum_of(const struct hit_records *records, uint32_t tally)
{
	struct hit_tally sum = { 0 };
	for (uint32_t cpu = 0; cpu < records->programs->settings.cpu_count; cpu++)
		add_tally(&sum, tally_of(records, cpu, tally));
	return sum;
}

/* For a cgroup or the machine, the count stays the sum of the scope's periods. */
static void read_counters(const struct hit_programs *programs, struct hit_total *total)
{
	const GArray *counters = programs->counters[total->source];
	struct counter_reading sum = { 0 }, part;
	for (guint i = 0; i < counters->len; i++)
		if (read(g_array_index(counters, struct cpu_event, i).descriptor, &part,
			 sizeof(part)) == sizeof(part))
			sum = (struct counter_reading){ sum.count + part.count,
							sum.time_enabled + part.time_enabled,
							sum.time_running + part.time_running };
	if (programs->scope->kind == SCOPE_PROCESSES)
		total->count = sum.count;
	if (programs->events->each[total->source].kind == KERNEL_EVENT_HARDWARE) {
		total->time_enabled = sum.time_enabled;
		total->time_running = sum.time_running;
	}
}

static void set_total(struct hit_records *records, uint32_t source, uint32_t tally)
{
	const struct hit_programs *programs = records->programs;
	struct hit_tally sum = sum_of(records, tally);
	struct hit_total total = {
		.source = source, .count = sum.count, .duration = sum.duration, .bytes = sum.bytes
	};
	/* The first call of all bears what the other calls have cost. */
	if (tally == programs->events->count)
		sum.capture_time +=
			probe_costs_of_other_calls(records->costs, records->state->other_calls);
	if (tally != source && !sum.count && !sum.capture_time)
		return;
	if (tally != source)
		total.system_call = system_call_name(records->call_numbers[tally]);
	uint64_t runs = sum.count;
	bool sees_all = counter_sees_all(&programs->events->each[source]);
	/* A reading interrupts each thread that runs, so the tally serves for as long as it can. */
	if (programs->counters[source] && !(sees_all && records->state->is_on))
		read_counters(programs, &total);
	if (sees_all) {
		/* A thread's counter ends shortly before the thread does. */
		total.count = MAX(total.count, runs);
		if (!records->state->is_on)
			__atomic_fetch_add(&records->state->lost[HIT_SKIPPED], total.count - runs,
					   __ATOMIC_RELAXED);
	} else if (programs->counters[source]) {
		runs = sum.samples;
	}
	total.cost = probe_costs_add(records->costs, source, runs, sum.capture_time);
	capture_set_total(records->capture, &total);
}

static void set_totals(struct hit_records *records)
{
	const struct kernel_events *events = records->programs->events;
	for (uint32_t source = 0; source < events->count; source++) {
		const struct kernel_event *event = &events->each[source];
		if (event->kind != KERNEL_EVENT_SYSTEM_CALL)
			set_total(records, source, source);
		for (uint32_t i = events->count; i < records->programs->settings.tally_count; i++)
			if (kernel_event_has_call(event, records->call_numbers[i]))
				set_total(records, source, i);
	}
	probe_costs_judge(records->costs, !records->state->is_on);
}

static void count_losses(struct hit_records *records)
{
	static const char *const causes[HIT_LOSSES] = {
		[HIT_RING_FULL] = "ring full",
		[HIT_NO_WALKER] = "too many stacks at once",
		[HIT_SKIPPED] = "skipped by the kernel while other BPF code ran",
		[HIT_NO_STORAGE] = "no kernel memory for the thread",
	};
	for (enum hit_loss cause = 0; cause < HIT_LOSSES; cause++) {
		uint64_t lost = __atomic_load_n(&records->state->lost[cause], __ATOMIC_RELAXED);
		if (cause == HIT_SKIPPED)
			lost += hit_programs_skipped(records->programs);
		capture_count_loss(records->capture, LOST_HITS, causes[cause],
				   lost - records->lost[cause]);
		records->lost[cause] = lost;
	}
}

void hit_records_settle(struct hit_records *records)
{
	if (records->planter)
		probe_planter_follow(records->planter);
	if (records->replacer)
		probe_planter_follow(records->replacer);
	else if (records->state->is_on && records->state->has_probed_stranger &&
		 records->programs->everywhere_links->len)
		records->replacer = probe_planter_new(records->programs, records->capture, true);
	uint64_t now = clock_now();
	if (!records->state->is_on || now - records->totals_time < TOTALS_INTERVAL)
		return;
	records->totals_time = now;
	set_totals(records);
	count_losses(records);
}

/* The counters run only while the tallies do, so what they have beyond those was skipped. */
static void switch_counting(struct hit_records *records, bool is_on)
{
	const struct hit_programs *programs = records->programs;
	__atomic_store_n(&records->state->is_on, true, __ATOMIC_SEQ_CST);
	for (unsigned i = 0; i < programs->events->count; i++)
		if (programs->counters[i] && !(is_on && programs->scope->starts_at_exec))
			cpu_events_control(programs->counters[i],
					   is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
					   NULL);
	__atomic_store_n(&records->state->is_on, is_on, __ATOMIC_SEQ_CST);
}

struct hit_records *hit_records_start(struct hit_programs *programs, struct capture *capture)
{
	struct hit_records *records = g_new(struct hit_records, 1);
	*records = (struct hit_records){
		.programs = programs,
		.capture = capture,
		.state = (struct hit_state *)programs->state.words,
		.held = held_records_new(),
		.execs = g_hash_table_new_full(NULL, NULL, NULL, exec_free),
		.files = wait_objects_new(capture->processes),
		.costs = probe_costs_new(capture),
	};
	for (uint16_t number = 0; number < CALL_NUMBERS; number++)
		if (programs->settings.calls[number].traits & CALL_IS_WATCHED)
			records->call_numbers[programs->settings.calls[number].tally] = number;
	for (unsigned i = 0; i < programs->events->count; i++) {
		const struct kernel_event *event = &programs->events->each[i];
		capture_define_source(capture,
				      (struct hit_source){ event->name, (enum hit_kind)event->kind,
							   event->counts_time });
	}
	if (programs->settings.wakes_at_forks)
		records->planter = probe_planter_new(programs, capture, false);
	switch_counting(records, true);
	return records;
}

static void take_blocked(void *data, const struct blocked_call *call, const struct sample *sample)
{
	struct hit_records *records = data;
	struct hit_facts facts = { 1, sample->time - MIN(call->start, sample->time),
				   .tally = call->tally };
	struct hit_tally *tally = tally_of(records, 0, call->tally);
	__atomic_fetch_add(&tally->count, 1, __ATOMIC_RELAXED);
	__atomic_fetch_add(&tally->duration, facts.duration, __ATOMIC_RELAXED);
	if (sample->stack)
		pass_on(records, sample, &facts, &call->file);
}

void hit_records_stop(struct hit_records *records)
{
	struct capture *capture = records->capture;
	switch_counting(records, false);
	uint64_t end = clock_now();
	capture_drain(capture);
	if (records->programs->blocked_calls_program >= 0)
		blocked_calls_read(records->programs->blocked_calls_program, capture, end,
				   take_blocked, records);
	set_totals(records);
	count_losses(records);
	if (records->planter)
		probe_planter_finish(records->planter);
	if (records->replacer)
		probe_planter_finish(records->replacer);
	if (records->state->foreign_calls)
		capture_note(capture,
			     "%" PRIu64
			     " system calls are left out, of whatever names: they have the "
			     "numbers of 32-bit programs.\n"
			     "`-e raw_syscalls:sys_enter` counts the calls of every program.",
			     records->state->foreign_calls);
}

void hit_records_free(struct hit_records *records)
{
	g_clear_pointer(&records->planter, probe_planter_free);
	g_clear_pointer(&records->replacer, probe_planter_free);
	probe_costs_free(records->costs);
	wait_objects_free(records->files);
	g_hash_table_unref(records->execs);
	g_ptr_array_unref(records->held);
	g_free(records);
}
