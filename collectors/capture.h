/* What the sources of one recording share: one timeline, one view of the processes, one sink.
 * All of it belongs to the thread that runs GLib's default main context. */
#pragma once

#include "collectors/cpu_total.h"
#include "collectors/hits.h"
#include "collectors/options.h"
#include "collectors/sample.h"
#include "collectors/timeline/timeline.h"
#include "stacks/stack_build.h"

struct time_accounting;
struct remap_watch;

struct capture {
	/* Leads to the sink. First, so that it finds the rest. */
	struct notes notes;
	const struct sampling_options *options;
	struct sink *sink;
	uint64_t start_time;
	struct timeline *timeline;
	struct image_store *images;
	struct process_table *processes;
	struct stack_context stacks;
	struct remap_watch *remaps;
	/* Whether the kernel tells of forks, execs and mappings as they happen. */
	bool has_process_records;
	bool has_noted_frame_pointers;
	/* Set by a collector whose samples are weighed by the kernel's own clocks; else NULL. */
	struct time_accounting *accounting;
	/* NULL unless tasks are sampled. */
	struct task_sampler *tasks;
	/* NULL until capture_check_total(). */
	struct cpu_total *total;
	struct hit_totals *hit_totals;
	/* Called before and after each drain. A collector may set them. */
	void (*before_drain)(void *data, uint64_t now);
	void *before_drain_data;
	void (*after_drain)(void *data);
	void *after_drain_data;
	/* The GSource of a drain that is due sooner than the usual one, or 0; and whether one may
	 * be. */
	guint early_drain;
	bool may_drain_early;
	/* The most frames that the kernel gives of its own stack. */
	uint32_t deepest_kernel_stack;
};

/* The arguments must outlive it. */
struct capture *capture_new(const struct sampling_options *options,
			    const char *const *symbol_folders, struct sink *sink);
void capture_free(struct capture *capture);

/* Before a collector starts. */
void capture_start(struct capture *capture, uint64_t time);

/* From now on, checks the collector against the kernel's clock. The scope has been read. */
void capture_check_total(struct capture *capture, struct cpu_total_options options);

/* Brings everything up to now. Not from inside a delivery. */
void capture_drain(struct capture *capture);

/* Before a collector stops: looks at what would else have had its turn after that. */
void capture_finish(struct capture *capture);

/* Drains whenever @descriptor is readable. Returns the id of a GSource. */
guint capture_watch(struct capture *capture, int descriptor);

/* Passes on all that is held back, and returns the time up to which the sink has everything. */
uint64_t capture_settle(struct capture *capture);

/* stack_build(), for a stack that goes into the recording. */
struct stack *capture_build_stack(struct capture *capture, const struct thread_capture *thread);

/* Takes a sample from a CPU timer. */
void capture_take_running(struct capture *capture, const struct sample *sample);

void capture_take_kernel_code(struct capture *capture, const struct kernel_code *code);

#define capture_note(capture, ...) notes_add(&(capture)->notes, __VA_ARGS__)
void capture_count_loss(struct capture *capture, enum loss_unit unit, const char *cause,
			uint64_t count);
