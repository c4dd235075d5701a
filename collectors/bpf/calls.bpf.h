/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Follows system calls from entry to exit. A call is a hit at its exit, when its time and its bytes
 * are known and the user stack is still as it was.
 *
 * Every call on the machine passes the two hooks, so they are small. For a hit that gets a stack
 * they hand over to one program that both share. */
#pragma once

#include "collectors/bpf/hits.bpf.h"

/* The kernel's own result for a call that restart_syscall is to go on with. */
#define ERESTART_RESTARTBLOCK 516
#define OTHER_CALLS_PERIOD 256

struct thread_call {
	/* 0 outside a call. */
	uint64_t start;
	/* Only ever compared: the file may be freed during the call. */
	uint64_t file;
	/* The user stack pointer, if a signal has broken the last call off; else 0. */
	uint64_t interrupted_at;
	uint32_t descriptor;
	struct watched_call call;
	bool has_returned;
	/* For the program that takes the stack. */
	struct hit_facts hit;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread_call);
} thread_calls SEC(".maps");

SUCCESSOR_MAP(next_call);

static __always_inline struct watched_call watched_call_of(uint64_t number)
{
	barrier_var(number);
	if (number >= CALL_NUMBERS)
		return (struct watched_call){ 0 };
	const volatile struct watched_call *call = &settings.hits.calls[number];
	return (struct watched_call){ call->tally, call->traits };
}

static __always_inline const struct kernel_registers *entry_registers(struct task_struct *task)
{
	return (const void *)bpf_task_pt_regs(task); // NOLINT(performance-no-int-to-ptr)
}

static __always_inline uint64_t task_file(struct task_struct *task, uint32_t descriptor)
{
	return (uint64_t)file_of_descriptor(BPF_CORE_READ(task, files), descriptor);
}

/* Another thread may have closed the descriptor during the call, and opened another file. */
static __always_inline uint64_t file_of_call(struct task_struct *task,
					     const struct thread_call *call)
{
	if (!(call->call.traits & (CALL_TAKES_DESCRIPTOR | CALL_RETURNS_DESCRIPTOR)))
		return 0;
	uint64_t file = task_file(task, call->descriptor);
	return file == call->file || call->call.traits & CALL_RETURNS_DESCRIPTOR ? file : 0;
}

static __always_inline void count_other_call(bool is_native)
{
	if ((is_native && bpf_get_prandom_u32() % OTHER_CALLS_PERIOD) || !counted_pid())
		return;
	struct hit_state *state = shared_hit_state();
	if (state && is_native)
		__sync_fetch_and_add(&state->other_calls, OTHER_CALLS_PERIOD);
	else if (state)
		__sync_fetch_and_add(&state->foreign_calls, 1);
}

static __always_inline void enter_call(void *context, uint64_t number)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct watched_call watched = watched_call_of(number);
	bool is_native = task_call_is_native(task);
	if (!is_native || !(watched.traits & (CALL_IS_WATCHED | CALL_RESUMES))) {
		count_other_call(is_native);
		return;
	}
	if (!counted_pid())
		return;
	struct thread_call *call =
		bpf_task_storage_get(&thread_calls, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (!call) {
		lose_hits(HIT_NO_STORAGE, 1);
		return;
	}
	const struct kernel_registers *saved = entry_registers(task);
	if (!(watched.traits & CALL_RESUMES))
		call->call = watched;
	else if (call->interrupted_at != kernel_sp(saved))
		return;
	call->interrupted_at = 0;
	if (watched.traits & CALL_TAKES_DESCRIPTOR) {
		uint64_t arguments[4];
		kernel_call_arguments(saved, arguments);
		call->descriptor = arguments[0];
		call->file = task_file(task, call->descriptor);
	}
	uint64_t now = bpf_ktime_get_ns();
	if (watched.traits & CALL_NEVER_RETURNS) {
		call->hit = (struct hit_facts){ count_hit(watched.tally, now, 1, 0, 0) };
		if (call->hit.weight)
			bpf_tail_call(context, &next_call, 0);
		return;
	}
	call->start = now;
	if (watched.traits & CALL_IS_EXEC) {
		call->hit = (struct hit_facts){ .stack = HIT_STACK_IS_FOR_LATER };
		bpf_tail_call(context, &next_call, 0);
	}
}

static __always_inline void exit_call(void *context, int64_t result)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct kernel_registers *saved = entry_registers(task);
	/* The exec of a 32-bit program returns under that program's number. */
	if (!watched_call_of(kernel_system_call(saved)).traits && task_call_is_native(task))
		return;
	struct thread_call *call = bpf_task_storage_get(&thread_calls, task, 0, 0);
	if (!call || !call->start)
		return;
	if (!hits_are_on()) {
		call->has_returned = true;
		return;
	}
	uint64_t now = bpf_ktime_get_ns(), duration = now - call->start;
	call->start = 0;
	/* An exec may have made it another user's. */
	if (settings.owner != NO_OWNER && !counted_pid())
		return;
	if (result == -ERESTART_RESTARTBLOCK)
		call->interrupted_at = kernel_sp(saved);
	uint16_t traits = call->call.traits;
	if (traits & CALL_RETURNS_DESCRIPTOR)
		call->descriptor = result;
	uint64_t bytes = traits & CALL_RETURNS_BYTES && result > 0 ? result : 0;
	uint32_t weight = count_hit(call->call.tally, now, 1, duration, bytes);
	if (!weight)
		return;
	call->hit = (struct hit_facts){ weight, duration, bytes,
					.stack = traits & CALL_IS_EXEC ? HIT_STACK_CAME_EARLIER
								       : HIT_STACK_FOLLOWS };
	bpf_tail_call(context, &next_call, 0);
}

static __always_inline void take_call_hit(engine_set engines)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct thread_call *call = bpf_task_storage_get(&thread_calls, task, 0, 0);
	if (!call)
		return;
	uint32_t index = take_hit_walker();
	struct hit_walker *own = hit_walker_of(index);
	if (!own)
		return;
	own->record.facts = call->hit;
	own->record.facts.tally = call->call.tally;
	take_hit(0, false, index, own, file_of_call(task, call), engines);
}

static __always_inline void list_blocked_call(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	const struct thread_call *call = task ? bpf_task_storage_get(&thread_calls, task, 0, 0) : 0;
	struct hit_walker *own = hit_walker_of(settings.hits.cpu_count + SPARE_HIT_WALKERS);
	if (!call || !call->start || !own || !is_target(task, task_pid(task)))
		return;
	struct blocked_call *blocked = &own->blocked;
	__builtin_memset(blocked, 0, sizeof(*blocked));
	blocked->start = call->start + settings.clock_offset;
	blocked->thread_pointer = task_thread_pointer(task);
	blocked->pid = task_pid(task);
	blocked->tid = task_tid(task);
	blocked->tally = call->call.tally;
	blocked->has_returned = call->has_returned;
	bpf_probe_read_kernel(&blocked->registers, sizeof(blocked->registers),
			      entry_registers(task));
	uint64_t file = call->call.traits & CALL_TAKES_DESCRIPTOR ? file_of_call(task, call) : 0;
	if (file)
		describe_file((struct facts_with_room *)&blocked->file, file);
	bpf_seq_write(context->meta->seq, blocked, sizeof(*blocked));
}
