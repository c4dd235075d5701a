/* The agent's handler for the signals of a crash. */
#pragma once

#include <signal.h>

/* Learns what it cannot look up inside a handler. */
void handler_prepare(void);

void handler_on_signal(int number, siginfo_t *info, void *context);
