/* Tells Python's locks from its other waits, which it builds from the same semaphores. */
#pragma once

#include "agent/python/interpreter.h"

/* For a thread that is about to wait for one of the interpreter's semaphores. False where it waits
 * for a condition, an event, a queue or a thread, or runs no Python code. */
bool python_waits_for_lock(const void *semaphore);

bool python_any_gil_holds(const void *mutex);

/* A GIL's own mutex is no lock of the program's. @caller is the code that locks it. */
static inline bool python_is_gil_mutex(const void *mutex, const void *caller)
{
	return interpreter_anchor_holds(mutex) ||
	       (interpreter_has_code_at((uintptr_t)caller) && python_any_gil_holds(mutex));
}
