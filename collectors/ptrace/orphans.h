/* Finds the targets' descendants whose parents exited before a search could list their children. */
#pragma once

#include "collectors/capture.h"

struct orphans;

/* For a scope that is made of pids, while those live. */
struct orphans *orphans_new(struct capture *capture);
void orphans_free(struct orphans *orphans);

/* Looks at the pids that were given out since the last call, up to @last_pid. A descendant joins
 * the process table. One that may or may not be a descendant is left alone, and gets a note. */
void orphans_find(struct orphans *orphans, pid_t last_pid);
