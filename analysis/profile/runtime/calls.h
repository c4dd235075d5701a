/* Counts and times calls, from the entries and exits of each thread. */
#pragma once

#include "analysis/profile/runtime/reading.h"

event_taker calls_take_enter, calls_take_leave, calls_take_tail_call, calls_take_exception_leave;

/* Gives the calls that are still open their time up to the thread's last event. Takes NULL. */
void calls_settle(struct runtime_reading *reading, struct calls *calls);
void calls_free(struct calls *calls);
