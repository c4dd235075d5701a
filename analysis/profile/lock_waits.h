/* Sums the waits for locks and monitors into the metric lock-time. */
#pragma once

#include "analysis/profile/events.h"

extern const struct event_observer lock_wait_observer;

bool event_type_begins_wait(const struct stream_event_type *type);
bool event_type_ends_wait(const struct stream_event_type *type);
