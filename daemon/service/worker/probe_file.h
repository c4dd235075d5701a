/* The broker's checks of a file in which a user wants a probe. */
#pragma once

#include "collectors/events/kernel_event.h"

/* The site of that @number, counted through all @events, which may be NULL; or NULL. */
struct probe_site *probe_site_by_number(const struct kernel_events *events, int number);

/* For BROKER_PROBE_FILE. It keeps a copy of @file, and returns 0; or returns an error number. */
int probe_site_take_file(struct probe_site *site, int file);
