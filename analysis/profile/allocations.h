/* Sums sampled allocations into the metrics alloc-bytes and live-bytes. */
#pragma once

#include "analysis/profile/events.h"

extern const struct event_observer allocation_observer;

bool event_type_allocates(const struct stream_event_type *type);
bool event_type_frees(const struct stream_event_type *type);
/* For either: what an allocation and its end have in common; 0 for one that is not followed. */
uint64_t allocation_identity(const struct seen_event *seen);
/* It ends every block of its process, and has no identity. */
bool event_type_frees_all(const struct stream_event_type *type);
