/* The kernel's own count of the CPU time of a recording's processes. */
#pragma once

#include "stacks/target/process_table.h"

/* Nanoseconds since cpu_usage_new(). */
struct cpu_reading {
	/* Never more than the truth, but for the rounding below and the chance in orphans' samples.
	 */
	uint64_t used;
	/* Of that, what processes used while they were known to the table. */
	uint64_t used_while_known;
	/* Of the first, what orphans' samples stand in for. */
	uint64_t unchecked;
	/* What may be missing, since a process has ended and no process of the scope reaped it. */
	uint64_t doubt;
	/* The count moves in steps of this, and a sampled one is itself a matter of chance. */
	uint64_t step;
	bool is_sampled;
};

struct cpu_usage;

/* @table has read @scope. Without @by_process, a cgroup's or the machine's count may be all
 * that is read, and no time is then used while known. A scope that is for an owner counts only that
 * user's processes. */
struct cpu_usage *cpu_usage_new(const struct scope *scope, struct process_table *table,
				bool by_process);
void cpu_usage_free(struct cpu_usage *usage);

/* The time that a hypervisor has taken from all CPUs since boot. */
uint64_t cpu_usage_stolen(void);

/* May read a file for each process. */
struct cpu_reading cpu_usage_read(struct cpu_usage *usage);

/* The kernel's count of a process is gone once a stranger has reaped it. For its time since the
 * last reading, its samples stand in: left out, they would hide as much loss in other processes.
 * So do the ticks that it is known to have skipped. */

static inline void cpu_usage_add_sample(struct process *process, uint64_t time, uint64_t weight)
{
	if (time > process->unread.since)
		process->unread.sampled += weight;
}

/* After the table has been told that a thread of @pid, then a child of @parent, exited at @time. */
void cpu_usage_hand_on(struct process_table *table, pid_t pid, pid_t parent, uint64_t time);

/* The last reading, with the orphans whose exits have been told since. */
struct cpu_reading cpu_usage_complete(struct cpu_usage *usage);
