/* Counts collections, and times the pauses in which a runtime stops its threads. */
#pragma once

#include "analysis/profile/runtime/reading.h"

event_taker gc_pauses_take_phase, gc_pauses_take_resize;
