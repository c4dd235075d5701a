/* Times a JIT compiler's work on each method. */
#pragma once

#include "analysis/profile/runtime/reading.h"

event_taker compiles_take_begin, compiles_take_done, compiles_take_failure;
