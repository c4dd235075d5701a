/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The BPF programs: a sample at each timer tick, the fork hook, a poll of each thread, the hooks of
 * wakes.bpf.h, the hits of kernel events, and the loader's search for attach points. All that take
 * stacks come with and without the steps of engines, which take long to verify; the timer's also
 * with those of each engine alone. */
#include <linux/bpf_perf_event.h>

#include "collectors/bpf/calls.bpf.h"
#include "collectors/bpf/wakes.bpf.h"

/* The kernel counts a one-shot timer as fired, and so stops it, only if its program returns 1. */
#define TIMER_RESULT settings.tells_wakes

/* Which timer has fired is not known for sure: the period that the kernel tells can change. So the
 * first sample after a poll has asked for one is that one. */
static __always_inline bool take_request(uint32_t cpu)
{
	struct walker *walker = settings.tells_wakes ? bpf_map_lookup_elem(&walkers, &cpu) : 0;
	if (!walker || !walker->is_asked)
		return false;
	walker->is_asked = false;
	return true;
}

static __always_inline void take_sample(struct bpf_perf_event_data *context, engine_set engines)
{
	struct task_struct *task = bpf_get_current_task_btf();
	uint32_t pid = task_pid(task), cpu = bpf_get_smp_processor_id();
	if (!is_target(task, pid)) {
		take_request(cpu);
		return;
	}
	if (engines != ALL_ENGINES)
		bpf_tail_call(context, &successors, 0);
	struct walker *walker = bpf_map_lookup_elem(&walkers, &cpu);
	if (!walker)
		return;
	struct walk walk = { walker, task };
	struct stack_record *record = &walker->record;

	warm_cache(walker);
	uint64_t last_time = record->time;
	begin_record(record, task, pid,
		     RECORD_ON_CPU | (take_request(cpu) ? RECORD_IS_FOR_BLAME : 0));
	tell_gap(walker, task, last_time);
	record->cpu = cpu;
	start_at(walker, (const struct kernel_registers *)&context->regs);
	if ((int64_t)record->ip < 0) {
		keep_kernel_frames(walker,
				   bpf_get_stack(context, walker->addresses, KERNEL_STACK_SIZE, 0));
		start_at_entry(walker, task);
	} else if (settings.hits.has_probes) {
		start_at_entry(walker, task);
	}
	if (!(record->flags & RECORD_KERNEL_ONLY)) {
		walk_user_stack(&walk, cpu, false, engines);
		const struct mm_struct *mm = task->mm;
		record->sizes = (struct memory_sizes){ mm->exec_vm, other_page_count(mm) };
	}
	if (!send_own_stack(&walk) && !(record->flags & RECORD_IS_FOR_BLAME))
		__sync_fetch_and_add(&lost_samples, 1);
}

SEC("perf_event")
int on_timer(struct bpf_perf_event_data *context)
{
	take_sample(context, 0);
	return TIMER_RESULT;
}

SEC("perf_event")
int on_timer_java(struct bpf_perf_event_data *context)
{
	take_sample(context, 1u << RUNTIME_HOTSPOT);
	return TIMER_RESULT;
}

SEC("perf_event")
int on_timer_v8(struct bpf_perf_event_data *context)
{
	take_sample(context, 1u << RUNTIME_V8);
	return TIMER_RESULT;
}

SEC("perf_event")
int on_timer_engine(struct bpf_perf_event_data *context)
{
	take_sample(context, ALL_ENGINES);
	return TIMER_RESULT;
}

SEC("tp_btf/sched_process_fork")
int on_fork(struct task_struct **arguments)
{
	inherit_target(arguments[0], arguments[1]);
	wake_for_fork(arguments[1]);
	return 0;
}

static __always_inline void walk_waiting(struct walk *walk, engine_set engines)
{
	struct walker *walker = walk->walker;
	keep_kernel_frames(walker,
			   bpf_get_task_stack(walk->task, walker->addresses, KERNEL_STACK_SIZE, 0));
	start_at_entry(walker, walk->task);
	if (!(walker->record.flags & RECORD_KERNEL_ONLY))
		walk_user_stack(walk, settings.poll_walker, true, engines);
}

/* One switch stamps the thread that leaves and the one that arrives with the same time. */
static __always_inline bool was_displaced(struct task_struct *task)
{
	return !bpf_core_field_exists(task->sched_info.last_queued) ||
	       task->sched_info.last_queued == bpf_get_current_task_btf()->sched_info.last_arrival;
}

/* A poll's output has a 0 for each thread that was no sleeper, and its CPU plus 1 if it runs. */
static __noinline void tell_host(struct bpf_iter__task *context, uint16_t word)
{
	bpf_seq_write(context->meta->seq, &word, sizeof(word));
}

static __noinline void ask_for_stack(struct bpf_iter__task *context, uint32_t cpu)
{
	struct walker *walker = bpf_map_lookup_elem(&walkers, &cpu);
	if (walker)
		walker->is_asked = true;
	tell_host(context, cpu + 1);
}

/* Says nothing of a thread that still waits where the last poll found it. */
static __always_inline int take_poll(struct bpf_iter__task *context, engine_set engines)
{
	struct task_struct *task = context->task;
	if (!task)
		return 0;
	uint64_t switches = switch_count(task);
	uint32_t state = task->__state;
	uint64_t mark = poll_mark(task->pid, switches, state);
	uint64_t *last_mark = last_poll_mark(task->pid);
	if (!last_mark || (*last_mark == mark && state && !add_sleeper(task, mark)))
		return 0;
	tell_host(context, 0);
	/* A runnable thread gets its CPU with no change to its mark. */
	if (*last_mark == mark && (state || !is_on_cpu(task)))
		return 0;

	uint32_t pid = task_pid(task), walker_index = settings.poll_walker;
	struct walker *walker = bpf_map_lookup_elem(&walkers, &walker_index);
	if (!walker || task->exit_state || !is_target(task, pid))
		return 0;
	if (settings.tells_wakes && is_on_cpu(task))
		ask_for_stack(context, task->thread_info.cpu);
	struct walk walk = { walker, task };
	walker->details.task_state = state;
	walker->details.run_time = task->se.sum_exec_runtime;
	if (bpf_core_field_exists(task->sched_info.run_delay))
		walker->details.wait_time = task->sched_info.run_delay;
	walker->details.was_displaced = was_displaced(task);

	*last_mark = 0;
	forget_wait(walker);
	begin_record(&walker->record, task, pid, RECORD_IS_POLL);
	if (!is_on_cpu(task)) {
		if (state)
			mark_wait(task->pid, mark, walker->record.time);
		walk_waiting(&walk, engines);
		read_wait(walker, task);
		enum sending sending = send_in_detail(&walk, true, true, switches);
		if (sending == SENT)
			keep_poll_mark(task, switches, walker->details.task_state);
		if (sending != THREAD_HAS_RUN)
			return 0;
	}
	begin_record(&walker->record, task, pid, RECORD_IS_POLL | RECORD_ON_CPU);
	send_in_detail(&walk, true, false, 0);
	return 0;
}

SEC("iter.s/task")
int on_poll(struct bpf_iter__task *context)
{
	return take_poll(context, 0);
}

SEC("iter.s/task")
int on_poll_engine(struct bpf_iter__task *context)
{
	return take_poll(context, ALL_ENGINES);
}

#define HIT_PROGRAM(section, name, take, result) \
	SEC(section) int name(void *context)     \
	{                                        \
		take;                            \
		return result;                   \
	}

HIT_PROGRAM("perf_event", on_counter, take_counter_hit(context, 0), 0)
HIT_PROGRAM("perf_event", on_counter_engine, take_counter_hit(context, ALL_ENGINES), 0)
/* A result of 0 would hide the hit from every other user of the tracepoint. */
HIT_PROGRAM("tracepoint", on_tracepoint, take_tracepoint_hit(context, 0), 1)
HIT_PROGRAM("tracepoint", on_tracepoint_engine, take_tracepoint_hit(context, ALL_ENGINES), 1)
HIT_PROGRAM("uprobe", on_probe, take_probe_hit(context, 0), 0)
HIT_PROGRAM("uprobe", on_probe_engine, take_probe_hit(context, ALL_ENGINES), 0)
HIT_PROGRAM("raw_tp/sys_enter", on_call_entry, enter_call(context, ((uint64_t *)context)[1]), 0)
HIT_PROGRAM("raw_tp/sys_exit", on_call_exit, exit_call(context, ((int64_t *)context)[1]), 0)
HIT_PROGRAM("raw_tp", on_call, take_call_hit(0), 0)
HIT_PROGRAM("raw_tp", on_call_engine, take_call_hit(ALL_ENGINES), 0)
HIT_PROGRAM("iter/task", list_blocked, list_blocked_call(context), 0)

SEC("syscall")
int find_type(const struct type_query *context)
{
	struct type_query query = *context;
	return (int)bpf_btf_find_by_name_kind(query.name, sizeof(query.name), query.kind, 0);
}
