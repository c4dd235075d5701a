/* Tells crash reports of the exception that a thread is throwing. */
#pragma once

#include "agent/coreclr/profiler.h"

void crashes_note_throw(clr_id exception);
