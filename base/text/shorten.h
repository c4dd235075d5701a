/* Fits a long name or source line into a terminal's columns. */
#pragma once

#include <glib.h>

/* Appends @printable, without its middle if it is wider than @room. The last part of a scoped name,
 * which is a method's own, starts in sight. */
void shorten_append(GString *line, const char *printable, size_t room);
