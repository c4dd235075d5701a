/* A process that removes the files which profd's flags make runtimes write. It hears of each perf
 * map in /tmp as it is made, so it knows processes that are too short for the recording. It has the
 * user's rights, and stays until the command's last process has gone, whatever becomes of profd. */
#pragma once

#include "stacks/runtimes/table.h"

#define SWEEPER_VARIABLE "PROFD_SWEEPER"

/* Marks @launch's environment, by which the sweeper knows its processes. Before any thread starts.
 * False with errno set. */
bool sweeper_start(struct launch *launch, runtime_set prepared);
