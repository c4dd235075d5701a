/* Names V8's frames, as struct engine_reader asks. */
#pragma once

#include "stacks/runtimes/v8/heap.h"

/* @heap_layout belongs to the target's file, and outlives the result. */
void *v8_names_new(const struct engine_target *target, const struct engine_instance *instance,
		   struct v8_heap_layout *heap_layout);
void v8_names_free(void *data);
uint32_t v8_review(void *data, uint64_t time, struct stepped_frame *frames, uint32_t count);
bool v8_name(void *data, const struct engine_frame *frame, uint64_t time, struct engine_site *site);
