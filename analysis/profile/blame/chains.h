/* Makes the metric blame: each wait, continued by what the thread that it waited for was doing. */
#pragma once

#include "analysis/profile/blame/wait_log.h"
#include "analysis/profile/events.h"

/* Adds the counted waits of @log, whose last segment has ended, to the scene's profile. After that
 * @log can only be freed. */
void chains_add(struct wait_log *log, const struct event_scene *scene);
