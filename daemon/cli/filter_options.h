/* The options that choose samples: --pid, --thread, --label, --state, --from, --to, --metric. */
#pragma once

#include "analysis/profile/filter.h"

/* A group of a command's @own_entries and then these options, which fill @filter. */
GOptionGroup *filter_options_new(const GOptionEntry *own_entries, struct filter *filter);
