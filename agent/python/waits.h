/* Tells Python's locks from its other waits, which it builds from the same semaphores. */
#pragma once

#include <stdbool.h>

/* For a thread that is about to wait for one of the interpreter's semaphores. False where it waits
 * for a condition, an event, a queue or a thread, or runs no Python code. */
bool python_waits_for_lock(void);
