/* What profd says to its user on standard error, and the exit status that goes with it. */
#pragma once

#include <glib.h>

enum exit_status { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_WRONG_USAGE = 2 };

/* Prints "profd: " and the text, with later lines indented and control characters escaped. */
void message_print(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Flushes standard output, which holds the @what, and says so if that could not be written,
 * unless its reader has only had enough. */
enum exit_status message_finish_output(const char *what);

/* Prints @error, whose message is a cause and, on a line of its own, a cure.
 * A G_OPTION_ERROR is wrong usage; all others are failures. */
enum exit_status message_fail(const GError *error);

/* The same, for output that can be had again: a reader such as `head` may close its pipe early. */
enum exit_status message_fail_unless_unread(const GError *error);
