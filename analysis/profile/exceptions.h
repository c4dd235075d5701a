/* Counts throws by type, and by stack into the metric exceptions. */
#pragma once

#include "analysis/profile/events.h"

extern const struct event_observer exception_observer;
