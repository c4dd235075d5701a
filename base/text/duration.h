/* Lengths of time as people type them. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Takes 30 (seconds), 1.5s, 500ms, 2m, 1h or 1m30s, in any letter case and with any spaces.
 * Zero is allowed. A failure is a G_OPTION_ERROR. */
gboolean duration_parse(const char *text, uint64_t *nanoseconds, GError **error);
