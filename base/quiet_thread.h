/* Starts a thread that leaves signals to the main one. */
#pragma once

#include <pthread.h>

/* It blocks every signal but those of its own faults, and has 8 MiB of stack whatever `ulimit -s`
 * says. Like g_thread_new(), this aborts where no thread can be made. */
pthread_t quiet_thread_start(const char *name, void *(*run)(void *data), void *data);
