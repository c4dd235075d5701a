/* Finds the processes that a user means, by pid or by a program's name. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define PID_OPTION(words)                                                 \
	{                                                                 \
		"pid", 'p', 0, G_OPTION_ARG_FILENAME_ARRAY, (words),      \
			"Running processes, by pid or by name", "PID,..." \
	}

/* An array of pid_t without repeats, from the operands in @words and the values of -p in @more,
 * which may be NULL. A name must stand for one process. With @takes_children that process may have
 * descendants of the same name, since the caller follows those anyway. */
GArray *process_names_resolve(char **words, char **more, bool takes_children, GError **error);

/* Whether any process goes by @name. */
bool process_name_is_running(const char *name);
