/* Applies the table of runtimes to the processes of one recording. */
#pragma once

#include "daemon/runtimes/runtime.h"

struct runtime_watch;

/* @prepared: those for which the recording's command was prepared. */
struct runtime_watch *runtime_watch_new(struct jit_store *store, runtime_set prepared);
/* Before the store goes. */
void runtime_watch_free(struct runtime_watch *watch);
