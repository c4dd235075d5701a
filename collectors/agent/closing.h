/* Before a recording stops, lets runtimes raise what they know only in sum: see
 * profd_closing_wait(). */
#pragma once

#include "collectors/agent/link.h"

/* Asks each of @links, which are struct link, whose events need it, and drains @capture until they
 * have answered. The wait is bounded, and an agent that stays silent gets a note. The drains may
 * shorten @links. */
void closing_run(struct capture *capture, const GPtrArray *links);
