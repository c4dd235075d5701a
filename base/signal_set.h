/* Sets of signals. */
#pragma once

#include <signal.h>

static inline sigset_t signal_set_of(int signal)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, signal);
	return set;
}
