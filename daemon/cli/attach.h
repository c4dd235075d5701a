/* The work of `attach`, which `record` does too when it is given processes, as perf's is. */
#pragma once

#include "daemon/cli/recording_request.h"
#include "daemon/cli/scope_options.h"

/* Returns an enum exit_status. */
int attach_run(struct recording_request *request, struct scope_options *whom);

/* Whether @words are `sleep TIME`, which is how perf is told a duration. */
bool attach_words_are_sleep(char **words);
