/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Tells who ends a wait that a poll has seen. Any other wake-up costs one lookup. */
#pragma once

#include "collectors/bpf/record.bpf.h"
#include "collectors/bpf/wait_marks.bpf.h"

#define PF_KTHREAD 0x00200000

enum softirq { TIMER_SOFTIRQ = 1, NET_TX_SOFTIRQ, NET_RX_SOFTIRQ, BLOCK_SOFTIRQ };

/* An interrupt wakes in the name of whichever thread it has hit. The kernel's own count of
 * interrupts is open to BPF only with CONFIG_KALLSYMS_ALL, so small hooks keep this. */
struct interrupts {
	/* The thread that has just sent a packet to this host, or 0. */
	uint32_t sender;
	/* An enum waker_kind, or 0 outside one. */
	uint8_t softirq;
	bool is_in_timer, is_in_handler;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, struct interrupts);
} interrupts SEC(".maps");

static __always_inline struct interrupts *cpu_interrupts(void)
{
	uint32_t first = 0;
	return bpf_map_lookup_elem(&interrupts, &first);
}

static __always_inline enum waker_kind softirq_waker(uint32_t vector)
{
	if (vector == NET_TX_SOFTIRQ || vector == NET_RX_SOFTIRQ)
		return WAKER_NETWORK;
	return vector == TIMER_SOFTIRQ	 ? WAKER_TIMER
	       : vector == BLOCK_SOFTIRQ ? WAKER_DISK
					 : WAKER_INTERRUPT;
}

/* By the queues, since a signalfd's reader is woken before the signal's bit is set. */
static __always_inline bool has_signal(struct task_struct *task)
{
	const struct list_head *own = task->pending.list.next;
	const struct list_head *shared = task->signal->shared_pending.list.next;
	return own->next != own || shared->next != shared;
}

static __always_inline enum waker_kind kind_of_waker(struct task_struct *waker,
						     struct task_struct *task)
{
	const struct interrupts *now = cpu_interrupts();
	if (!now)
		return WAKER_UNKNOWN;
	/* A local packet is received in a softirq that runs as its sender leaves the kernel. */
	bool is_delivering = now->softirq == WAKER_NETWORK && now->sender == (uint32_t)waker->pid;
	enum waker_kind kind = now->is_in_timer			? WAKER_TIMER
			       : now->is_in_handler		? WAKER_INTERRUPT
			       : now->softirq && !is_delivering ? now->softirq
								: WAKER_THREAD;
	if (kind == WAKER_THREAD && !waker->pid)
		kind = now->softirq ?: WAKER_INTERRUPT;
	bool is_kernels = kind != WAKER_THREAD || waker->flags & PF_KTHREAD;
	if (is_kernels && BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait))
		return WAKER_DISK;
	return kind == WAKER_TIMER && has_signal(task) ? WAKER_ALARM : kind;
}

static __always_inline void name_waker(struct wake_record *wake, struct task_struct *waker)
{
	/* An exiting child wakes its parent after it has given up its memory. */
	uint32_t owner = NO_OWNER;
	if (settings.owner != NO_OWNER || settings.tells_origins)
		owner = waker->mm ? task_owner(waker)
				  : owner_of_credentials((uint64_t)BPF_CORE_READ(waker, real_cred));
	uint32_t pid = task_pid(waker);
	if (!pid || (settings.owner != NO_OWNER && owner != settings.owner)) {
		wake->kind = WAKER_UNKNOWN;
		return;
	}
	wake->pid = pid;
	bpf_core_read_str(wake->name, sizeof(wake->name), &waker->group_leader->comm);
	if (!is_in_scope(waker, pid)) {
		wake->kind = WAKER_OUTSIDER;
		return;
	}
	wake->tid = task_tid(waker);
	if (settings.tells_origins)
		wake->origin = (struct origin){ owner, task_cgroup(waker) };
}

static __always_inline void tell_waker(struct task_struct *task)
{
	struct sampled_wait *wait = sampled_wait_of(task->pid);
	if (!wait || !wait->mark)
		return;
	bool is_that_wait = wait->mark == poll_mark(task->pid, switch_count(task), task->__state);
	wait->mark = 0;
	remove_sleeper(wait);
	if (!is_that_wait)
		return;
	struct wake_record *wake = bpf_ringbuf_reserve(&records, sizeof(*wake), 0);
	if (!wake)
		return;
	__builtin_memset(wake, 0, sizeof(*wake));
	begin_record(&wake->record, task, task_pid(task), RECORD_IS_FOR_BLAME);
	tell_origin(&wake->record, task);
	wake->seen_time = wait->seen_time;
	struct task_struct *waker = bpf_get_current_task_btf();
	wake->kind = kind_of_waker(waker, task);
	if (wake->kind == WAKER_THREAD)
		name_waker(wake, waker);
	bpf_ringbuf_submit(wake, BPF_RB_NO_WAKEUP);
}

SEC("tp_btf/sched_waking")
int on_waking(struct task_struct **arguments)
{
	tell_waker(arguments[0]);
	return 0;
}

#define INTERRUPT_HOOK(name, tracepoint, change)           \
	SEC("raw_tp/" #tracepoint)                         \
	int name(const uint64_t *arguments)                \
	{                                                  \
		struct interrupts *now = cpu_interrupts(); \
		if (now)                                   \
			(change);                          \
		return 0;                                  \
	}

static __always_inline void leave_softirq(struct interrupts *now)
{
	if (now->softirq == WAKER_NETWORK)
		now->sender = 0;
	now->softirq = 0;
}

static __always_inline void note_sender(struct interrupts *now)
{
	if (!now->softirq && !now->is_in_timer && !now->is_in_handler)
		now->sender = (uint32_t)bpf_get_current_pid_tgid();
}

INTERRUPT_HOOK(enter_hrtimer, hrtimer_expire_entry, now->is_in_timer = true)
INTERRUPT_HOOK(exit_hrtimer, hrtimer_expire_exit, now->is_in_timer = false)
INTERRUPT_HOOK(enter_handler, irq_handler_entry, now->is_in_handler = true)
INTERRUPT_HOOK(exit_handler, irq_handler_exit, now->is_in_handler = false)
INTERRUPT_HOOK(enter_softirq, softirq_entry, now->softirq = softirq_waker(arguments[0]))
INTERRUPT_HOOK(exit_softirq, softirq_exit, leave_softirq(now))
INTERRUPT_HOOK(on_local_packet, netif_rx, note_sender(now))
