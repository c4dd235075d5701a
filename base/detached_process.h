/* Small processes that go on when profd is stopped or killed, so that a target never waits for it.
 */
#pragma once

#include <stdbool.h>

#define MOST_DETACHED_DESCRIPTORS 4

/* Runs @run in a copy of profd that is nobody's child, is called @name, has a session of its own
 * and takes no signal. It has the @count @descriptors as 0, 1 and so on, and no others. Where profd
 * has threads, @run may take no lock but malloc's. False with errno set. */
bool detached_start(const char *name, const int *descriptors, int count, void (*run)(void *data),
		    void *data);
