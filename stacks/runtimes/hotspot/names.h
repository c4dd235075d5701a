/* The naming half of HotSpot's engine_reader. */
#pragma once

#include "stacks/runtimes/engine/reader.h"

void *hotspot_names_new(const struct engine_target *target, const struct engine_instance *instance);
void hotspot_names_free(void *data);
bool hotspot_name(void *data, const struct engine_frame *frame, uint64_t time,
		  struct engine_site *site);
uint32_t hotspot_review(void *data, uint64_t time, struct stepped_frame *frames, uint32_t count);
