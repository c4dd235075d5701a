/* Keeps a stop of profd from freezing the threads that it holds. A helper process continues a profd
 * that is stopped while it holds one; profd then releases them all, and stops again. */
#pragma once

#include <stdbool.h>

struct stop_guard;

/* For the thread that traces, in which it blocks SIGCONT. Like g_thread_new(), this aborts where
 * no process can be made. */
struct stop_guard *stop_guard_new(void);
void stop_guard_free(struct stop_guard *guard);

/* Before a thread is asked to stop. False while profd runs only to release the others. */
bool stop_guard_begin_hold(struct stop_guard *guard);
/* Once no thread is held. This is where profd stops again. */
void stop_guard_end_hold(struct stop_guard *guard);
