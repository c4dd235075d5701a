/* The --runtime option of `record`. */
#pragma once

#include "stacks/runtimes/table.h"

/* Prepares @launch for the runtimes that @typed names, which is NULL for auto, and says so. */
gboolean runtime_option_apply(const char *typed, struct launch *launch, runtime_set *prepared,
			      GError **error);

/* Whether @typed, which may be NULL, is `none`. */
bool runtime_option_is_none(const char *typed);
