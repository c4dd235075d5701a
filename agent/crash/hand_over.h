/* Gives a crash to profd, and waits a bounded time for its report. Safe in a signal handler. */
#pragma once

#include <stdbool.h>

#include "agent/abi/crash.h"

/* Whether a recording that has taken a slot asks for crash reports. */
bool hand_over_is_wanted(void);

/* Has a crash at the very start wait for a recording that attaches, as the service's does. */
void hand_over_expect_recording(void);

/* The first thread to come here is reported, and later ones are noted and wait with it. A process
 * is reported once. @message is that of profd_failfast(), or NULL. */
void hand_over(const struct abi_fault *fault, const char *message);

/* Waits while another thread's crash is under way. */
void hand_over_stand_back(void);

void hand_over_follow_fork(void);
