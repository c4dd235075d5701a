/* The processes that a recording names, each held by a pidfd until it exits. */
#pragma once

#include "daemon/service/access.h"

struct targets;

/* NULL unless @owner may profile all of @pids. The main loop calls @on_gone when the last of them
 * exits, and that may free the targets. */
struct targets *targets_open(const struct peer *owner, const uint32_t *pids, size_t count,
			     void (*on_gone)(void *data), void *data, GError **error);
void targets_free(struct targets *targets);

/* Of uint32_t: the pids of those that live. The others' may be new processes' by now. */
GArray *targets_list(const struct targets *targets);
