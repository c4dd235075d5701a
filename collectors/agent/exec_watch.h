/* An exec frees all that a program holds. Its agent cannot tell of that, since the call may fail,
 * and is the program's last if it does not. */
#pragma once

#include "collectors/agent/link.h"

/* Delivers program_replaced once @link's program is known to have made an exec, and lets go of the
 * link's allocator once the program has ended either way. Call it between the timeline's advances.
 */
void exec_watch(struct link *link, const struct listening *listening);
