/* What users of perf and samply type out of habit. None of it is listed in --help. */
#pragma once

#include <glib.h>

/* Appends to @entries, of GOptionEntry, the options that the running command takes and ignores,
 * since profd does what they ask for anyway. */
void foreign_options_append(GArray *entries);

/* What to type in place of an @option that the running command lacks; or NULL. */
const char *foreign_option_cure(const char *option);

/* The same for a command that profd lacks. */
const char *foreign_command_cure(const char *command);
