/* Reads the events of managed runtimes into a profile's runtime_summary. */
#pragma once

#include "analysis/profile/events.h"

extern const struct event_observer runtime_observer;
