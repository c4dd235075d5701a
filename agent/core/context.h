/* A thread's labels and spans, as far as the rest of the agent deals with them. */
#pragma once

#include "agent/core/thread.h"

/* Frees the exiting thread's context in the shared memory. */
void context_release(struct thread *thread);

/* In a child: the thread that forked keeps its labels and spans. */
void context_inherit(void);
