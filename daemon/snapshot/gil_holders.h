/* The GIL can change hands while a dump reads a live process's threads, one after another. */
#pragma once

#include "daemon/snapshot/snapshot.h"

guint gil_holders_count(const struct snapshot *snapshot);

/* Where several were seen with it, reads those again that have since blocked, until one is left. */
void gil_holders_reread(struct snapshot *snapshot);

/* Adds a note where several hold it, or some wait for it and none holds it. */
void gil_holders_note(struct snapshot *snapshot);
