/* The threads of a core file. */
#pragma once

#include "daemon/snapshot/snapshot.h"

/* Has all stacks, and no names yet. Touches no live process. */
struct snapshot *core_dump_read(const char *path, const struct naming_options *naming,
				GError **error);
