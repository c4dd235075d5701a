/* Makes a new process known to the recordings that follow it, without waiting for them. */
#pragma once

#include "agent/core/agent.h"

/* After an exec: to the recordings that the environment names. Returns whether one was sent the
 * memfd @fd. */
bool announce_to_environment(int fd);

/* The same after a fork, to the recordings that listened to the parent. */
bool announce_to_listeners_of(struct abi_control *parent, int fd);

/* Wakes a recording sooner than its timer would. False if its socket refuses. */
bool announce_wake(const struct abi_settings *settings);
