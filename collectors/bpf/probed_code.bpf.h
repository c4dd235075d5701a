/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* A thread that passes a uprobe is for a moment behind a breakpoint, and may then run a copy of the
 * probed instruction in the `[uprobes]` area. This finds where it is in its own code. */
#pragma once

#include "collectors/bpf/maps.bpf.h"

/* The kernel's UPROBE_XOL_SLOT_BYTES is at most this. */
#define STEP_SLOT_SIZE 128

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct uprobe_task {
	unsigned long vaddr, xol_vaddr;
};

struct task_struct___probed { // NOLINT(bugprone-reserved-identifier)
	struct uprobe_task *utask;
};

#pragma clang attribute pop

/* Each CPU keeps the addresses of the probes that it has seen hit, each with its push mark. */
static __always_inline uint64_t *probed_address_slot(uint64_t address)
{
	uint32_t cpu = bpf_get_smp_processor_id();
	struct walker *walker = bpf_map_lookup_elem(&walkers, &cpu);
	return walker ? &walker->probed[address * 0x9e3779b97f4a7c15ull >> (64 - PROBED_BITS)] : 0;
}

static __always_inline void keep_probed_address(const struct kernel_registers *hit)
{
	uint64_t *slot = probed_address_slot(kernel_ip(hit));
	if (slot)
		*slot = kernel_ip(hit) | kernel_push_mark(hit);
}

/* The kernel moves ip back after the trap, and sp before ip as it emulates a push. So sp tells on
 * which side of a probe at @address the thread is. */
static __always_inline bool settle_at_probe(struct kernel_registers *saved, uint64_t address)
{
	const uint64_t *slot = probed_address_slot(address);
	uint64_t known = slot ? *slot : 0;
	if (!known || (known & ~PUSH_MARK) != address)
		return false;
	bool has_pushed = (known & PUSH_MARK) != kernel_push_mark(saved);
	kernel_ip(saved) = address + (has_pushed ? BREAKPOINT_ADVANCE : 0);
	return true;
}

__noinline int move_out_of_probe(struct kernel_registers *saved, uint64_t task)
{
	if (!settings.hits.has_probes || !saved)
		return 0;
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	const struct task_struct___probed *probed = (const void *)task;
	const struct uprobe_task *step = BPF_CORE_READ(probed, utask);
	if (!step)
		return 0;
	uint64_t copy = BPF_CORE_READ(step, xol_vaddr), ip = kernel_ip(saved);
	if (copy && ip - copy < STEP_SLOT_SIZE)
		kernel_ip(saved) += BPF_CORE_READ(step, vaddr) - copy;
	else if (!copy && !settle_at_probe(saved, ip))
		settle_at_probe(saved, ip - BREAKPOINT_ADVANCE);
	return 0;
}
