/* What collectors produce, and the sink that takes it. */
#pragma once

#include "collectors/origin.h"
#include "collectors/waker.h"
#include "stacks/arch/registers.h"
#include "stacks/stack.h"
#include "stacks/target/process.h"

struct catalogue;
struct event_set;
struct hit;
struct hit_total;
struct labels;
struct run;
struct wait_object;

enum thread_state {
	THREAD_RUNNING,
	THREAD_RUNNABLE,
	THREAD_SLEEPING,
	THREAD_UNINTERRUPTIBLE,
	THREAD_STOPPED,
};

struct sample {
	uint64_t time;
	/* The nanoseconds that it stands for, and the ticks that saw it. */
	uint64_t weight;
	uint32_t count;
	/* The first tick that saw this wait; 0 if it is the sample's only one. */
	uint64_t wait_start;
	/* -1 where unknown. */
	int32_t cpu;
	enum thread_state state;
	struct thread *thread;
	struct stack *stack;
	/* The name of the call in which the thread waits, or NULL. Static. */
	const char *system_call;
	/* What that call waits on, as a GRcBox; or NULL. */
	struct wait_object *wait_object;
	/* The thread's labels at that time, as a GRcBox; or NULL. */
	struct labels *labels;
	struct registers registers;
	struct origin origin;
	/* Where its thread holds tasks: for how many of them the weight stands. */
	uint32_t task_count;
};

/* A copy of @sample that holds its stack, labels and wait object, until sample_release(). */
struct sample sample_hold(const struct sample *sample);
void sample_release(void *data);

/* One tick that saw @thread running at @time, with its labels; the rest is the caller's to fill. */
static inline struct sample sample_of(struct thread *thread, uint64_t time)
{
	return (struct sample){
		.time = time, .count = 1, .cpu = -1, .thread = thread, .labels = thread->labels
	};
}

/* The end of a wait that a poll first saw at @seen_time. */
struct wake {
	/* These have no stacks, and the second is set only for WAKER_THREAD. */
	struct sample woken, waker;
	uint64_t seen_time;
	enum waker_kind kind;
	uint32_t outsider_pid;
	const char *outsider_name;
};

/* A run of one thread's events, as collectors/agent/run.h lays it out. */
struct thread_events {
	struct thread *thread;
	struct labels *labels;
	/* For a run of one event that carries a stack; else NULL. */
	struct stack *stack;
	const struct run *run;
	struct catalogue *catalogue;
	/* The others were heard only for the sake of samples. */
	const struct event_set *selected;
};

enum loss_unit {
	LOST_SAMPLES,
	LOST_EVENTS,
	LOST_PROCESS_RECORDS,
	LATE_RECORDS,
	MISSED_CPU_NANOSECONDS,
	LOST_HITS,
};

/* Code that the kernel has made at run time, such as a BPF program, comes or goes. */
struct kernel_code {
	uint64_t start, size;
	/* NULL where it comes. */
	const char *unloaded_name;
};

/* Arguments live only for the call. */
struct sink {
	void (*take_sample)(struct sink *sink, const struct sample *sample);
	void (*count_loss)(struct sink *sink, enum loss_unit unit, const char *cause,
			   uint64_t count);
	/* Something that the user should know, now and when reading the profile. */
	void (*take_note)(struct sink *sink, const char *text);
	/* Returns how many of them it took. */
	size_t (*take_events)(struct sink *sink, const struct thread_events *events);
	/* Asked before a stack is built, where samples have origins. */
	bool (*admits)(struct sink *sink, const struct thread *thread, struct origin origin);
	/* Follows all earlier samples in that code. May be NULL. */
	void (*take_kernel_code)(struct sink *sink, const struct kernel_code *code);
	/* For blame; only the bpf collector calls these, in wall mode. The second takes a thread
	 * that is running or runnable at the last tick. That sample has no weight, and may have no
	 * stack. */
	void (*take_tick)(struct sink *sink, uint64_t time);
	void (*take_awake)(struct sink *sink, const struct sample *sample);
	void (*take_wake)(struct sink *sink, const struct wake *wake);
	/* Only where kernel events are defined. The second takes what the totals have gained
	 * between two times, after the hits of that span. */
	void (*take_hit)(struct sink *sink, const struct hit *hit);
	void (*take_totals)(struct sink *sink, uint64_t start, uint64_t end,
			    const struct hit_total *gains, size_t count);
};
