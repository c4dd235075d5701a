/* A recording's side of the hand-over in agent/abi/crash.h. */
#pragma once

#include "collectors/agent/listener.h"

/* Makes @listening ask for crashes. Call it before an environment is made from it. */
void crash_offer_ask(struct listening *listening);

/* Whether the agent's process has crashed, and waits for this recording. */
bool crash_offer_is_made(const struct listener *listener);

/* Returns a descriptor of the memfd; the process waits until it is released through that, or every
 * copy of it is closed. -1 where the offer was withdrawn. */
int crash_offer_take(struct listener *listener);

/* Whether the agent would make an offer for a signal. */
bool crash_offer_is_possible(const struct listener *listener);
