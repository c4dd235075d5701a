/* The host walks a copy of a stack some time after its sample. If a class has been unloaded
 * or code freed meanwhile, another of the same shape may have taken its addresses, and the step
 * cannot tell. So then only what had been seen before the sample counts. */
#pragma once

#include "stacks/runtimes/hotspot/nmethod.h"

struct late_walks;

/* @jvm must outlive it. */
struct late_walks *late_walks_new(const struct hotspot *jvm);
void late_walks_free(struct late_walks *walks);

/* Call it once a walk has read all that it needs. @time is that of its sample. */
void late_walks_review(struct late_walks *walks, uint64_t time, enum engine_step end,
		       struct stepped_frame *frames, uint32_t count);
