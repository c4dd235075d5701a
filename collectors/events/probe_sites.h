/* Finds the instructions that a uprobe or a USDT probe stands for. */
#pragma once

#include "collectors/events/kernel_event.h"

/* Fills the event's sites. Fails where it has none, or where a breakpoint at one is not safe. */
gboolean probe_sites_find(struct kernel_event *event, const struct probe_target *target,
			  GError **error);
