/* The option -e, which names the kernel's events and the agent's in one list. */
#pragma once

#include "collectors/events/kernel_event.h"

/* Checks the values of each -e. Sets *@kernel and the agent's *@list, each to NULL for none. */
gboolean event_option_parse(char **values, struct kernel_events **kernel, char **list,
			    GError **error);
