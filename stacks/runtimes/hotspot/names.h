/* The naming half of HotSpot's engine_reader. */
#pragma once

#include "stacks/runtimes/engine/reader.h"

void *hotspot_names_new(const struct engine_target *target, const struct engine_instance *instance);
void hotspot_names_free(void *names);
bool hotspot_name(void *names, const struct engine_frame *frame, struct engine_site *site);
void hotspot_review(void *names, uint64_t time, struct stepped_frame *frames, uint32_t count);
