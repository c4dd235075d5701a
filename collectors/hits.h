/* How a collector passes on kernel events: it defines each, and then gives hits and totals.
 * Readers show the kernel's total, and as "[no stack]" what the hits' weights lack of it. So a
 * collector samples as it likes, provided that the weights have no bias. */
#pragma once

#include "collectors/sample.h"

#define MOST_HIT_SOURCES 64

struct capture;

/* The numbers are the stream's. */
enum hit_kind { HIT_SOFTWARE, HIT_HARDWARE, HIT_SYSCALL, HIT_TRACEPOINT, HIT_UPROBE, HIT_USDT };

/* One entry of -e. A glob of system calls is one source. */
struct hit_source {
	/* As -e had it. */
	const char *name;
	enum hit_kind kind;
	/* As cpu-clock and task-clock do. */
	bool counts_nanoseconds;
};

struct hit {
	uint32_t source;
	/* From sample_of(), with a stack from capture_build_stack(). Its weight is how many
	 * occurrences it stands for, at least 1, and not scaled for multiplexing. A system call has
	 * the time of its return and its name; and as its wait object its file, if it has one. */
	struct sample sample;
	/* Of this one system call, whatever its weight; 0 where unknown. */
	uint64_t duration, bytes;
};

/* What the kernel has counted since the start, over all CPUs and targets. All but the first two
 * only grow, and any but the count may be left 0. */
struct hit_total {
	uint32_t source;
	/* Static. A source of system calls has either a total for each call, or one with NULL. */
	const char *system_call;
	/* As the kernel gives it, not scaled. */
	uint64_t count;
	uint64_t duration, bytes;
	/* Where the second is less, the count and the weights of later hits are scaled up by their
	 * ratio. Set them only for a counter that can be multiplexed. */
	uint64_t time_enabled, time_running;
	/* The nanoseconds that the probe has taken from its targets. */
	uint64_t cost;
};

/* In a collector's start(), at most MOST_HIT_SOURCES times. Copies the name. Returns the source's
 * number: 0 for the first, and so on. */
uint32_t capture_define_source(struct capture *capture, struct hit_source source);

/* From a timeline's delivery. Count one that is lost with capture_count_loss() and LOST_HITS. */
void capture_take_hit(struct capture *capture, const struct hit *hit);

/* Before each drain (see before_drain), and in stop() once the counting has ended. */
void capture_set_total(struct capture *capture, const struct hit_total *total);

/* The rest is for capture.c and the recording. */
struct hit_totals;

struct hit_totals *hit_totals_new(void);
void hit_totals_free(struct hit_totals *totals);
/* Of struct hit_source. */
const GArray *capture_sources(const struct capture *capture);
/* Gives the sink what the totals have gained, up to @time. */
void capture_pass_totals(struct capture *capture, uint64_t time);
