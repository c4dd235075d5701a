/* Where code leaves what the user should know: a cause, and on a line of its own a cure. */
#pragma once

#include <glib.h>

struct notes {
	/* @text lives only for the call. */
	void (*take)(struct notes *notes, const char *text);
};

void notes_add(struct notes *notes, const char *format, ...) G_GNUC_PRINTF(2, 3);
