/* The host reads a JVM some time after a sample. If a class has been unloaded or code freed
 * meanwhile, another of the same shape may have taken its addresses. This tells whether that can
 * be. */
#pragma once

#include "stacks/runtimes/hotspot/nmethod.h"

struct late_reads;

/* @jvm must outlive it. */
struct late_reads *late_reads_new(const struct hotspot *jvm);
void late_reads_free(struct late_reads *reads);

/* As engine_reader's review(). A step cannot tell code from what has replaced it, so where that may
 * have happened, only what had been seen before the sample counts. */
uint32_t late_reads_review(struct late_reads *reads, uint64_t time, struct stepped_frame *frames,
			   uint32_t count);

/* A number that is the same for two times only if no Method can have been freed between them; or 0.
 */
uint64_t late_reads_class_period(struct late_reads *reads, uint64_t time);
/* The same for the unloading of classes alone. */
uint64_t late_reads_loader_period(struct late_reads *reads, uint64_t time);
/* The time up to now in which no class can have been unloaded. */
struct site_span late_reads_span(struct late_reads *reads);

/* Whether classes have been seen to go between @time and now. */
bool late_reads_see_unloading(struct late_reads *reads, uint64_t time);
