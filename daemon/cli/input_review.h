/* Judges what a command has read. */
#pragma once

#include "daemon/cli/input.h"

/* Warns of an empty recording. Fails if it lacks the metric, or the filters leave nothing. */
gboolean input_review(const struct input *input, GError **error);

/* For messages; to be freed. */
char *input_name_files(char **paths);
