/* Sums up what a program marks by hand: its spans and its counters. */
#pragma once

#include "analysis/profile/events.h"

extern const struct event_observer mark_observer;

bool event_type_begins_span(const struct stream_event_type *type);
bool event_type_ends_span(const struct stream_event_type *type);
