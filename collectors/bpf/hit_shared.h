/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the BPF programs and the host both know of kernel events. */
#pragma once

#include "arch/kernel.h"
#include "collectors/wall/wait_call.h"

#define CALL_NUMBERS 1024
/* A program that is preempted or interrupted keeps its CPU's walker, and others then take these. */
#define SPARE_HIT_WALKERS 8

enum call_trait {
	CALL_IS_WATCHED = 1,
	CALL_RETURNS_BYTES = 2,
	/* In its first argument, or as its result. */
	CALL_TAKES_DESCRIPTOR = 4,
	CALL_RETURNS_DESCRIPTOR = 8,
	/* It does not return to its caller, and so is a hit at its entry. */
	CALL_NEVER_RETURNS = 16,
	/* It replaces the stack, which is taken at its entry. */
	CALL_IS_EXEC = 32,
	/* It is not asked for, but may go on with a call that is. */
	CALL_RESUMES = 64,
	/* It is not asked for, but a call that is may return under its number. */
	CALL_ENDS_OTHERS = 128,
};

struct hit_settings {
	/* In nanoseconds: between samples at the lasting rate, and what a burst may run ahead. */
	uint64_t interval, burst;
	/* Of each CPU: one for each event, and then one for each system call that is watched. */
	uint32_t tally_count;
	/* The hits' walkers follow those of the timers and the polls. */
	uint32_t first_walker, cpu_count;
	/* profd's child, which counts from its exec on; or 0. */
	uint32_t command_pid;
	bool has_probes, wakes_at_forks;
	struct watched_call {
		uint16_t tally, traits;
	} calls[CALL_NUMBERS];
};

/* What a program's link tells it. */
union hit_cookie {
	uint64_t word;
	struct {
		uint16_t event;
		/* A counter whose every occurrence should run the program, with no total beside it.
		 */
		uint8_t finds_gaps;
		/* A probe that takes over from one in every process. */
		uint8_t is_replacement;
		/* A probe's one process, or 0. The child of a vfork is under its parent's too. */
		uint32_t pid;
	};
};

/* Of one event or system call on one CPU, for the scope alone. */
struct hit_tally {
	uint64_t count, duration, bytes;
	/* How many stacks were taken, and in how many nanoseconds. */
	uint64_t samples, capture_time;
	/* That of the last hit, and up to which the samples have used the rate. */
	uint64_t last_time, used_until;
	uint64_t unused;
};

_Static_assert(sizeof(struct hit_tally) == 64, "no two CPUs share a cache line");

enum hit_loss { HIT_RING_FULL, HIT_NO_WALKER, HIT_SKIPPED, HIT_NO_STORAGE, HIT_LOSSES };

struct hit_state {
	/* The host's switch. */
	uint64_t is_on;
	uint64_t lost[HIT_LOSSES];
	/* System calls of the scope with another architecture's numbers. */
	uint64_t foreign_calls;
	/* An estimate of those that no event names. */
	uint64_t other_calls;
	/* A process outside the scope has hit a probe that is everywhere; and the host has since
	 * put replacements into the targets. */
	uint32_t has_probed_stranger, has_replacements;
};

enum hit_stack {
	HIT_STACK_FOLLOWS,
	/* The entry of an exec, which is no hit yet; and its return, which has that stack. */
	HIT_STACK_IS_FOR_LATER,
	HIT_STACK_CAME_EARLIER,
};

struct hit_facts {
	uint64_t weight, duration, bytes;
	uint16_t tally, cpu;
	/* An enum hit_stack. */
	uint32_t stack;
};

/* A thread that was in a system call when the counting ended. */
struct blocked_call {
	uint64_t start, thread_pointer;
	uint32_t pid, tid, tally;
	/* The call has ended since, so its stack is gone. */
	bool has_returned;
	struct kernel_registers registers;
	struct descriptor_facts file;
};
