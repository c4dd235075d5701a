/* The wait for the mutex with which a wait on a condition variable ends. */
#pragma once

#include <pthread.h>

void conditions_start(void);

/* The calling thread holds @mutex, and locks are traced. */
void conditions_after_lock(const void *mutex);
void conditions_before_unlock(const pthread_mutex_t *mutex);
