/* Applies the table of runtimes to the processes of one recording or snapshot. */
#pragma once

#include "stacks/runtimes/table.h"

struct runtime_watch;

struct runtime_watch *runtime_watch_new(struct jit_store *store);
/* Before the store goes. */
void runtime_watch_free(struct runtime_watch *watch);

/* Before each walk through @process's compiled code: brings `process->jit` to @time. */
void runtime_watch_meet(struct runtime_watch *watch, struct process *process, uint64_t time);

/* The rest is for a recording, in this order. Its command has been @prepared for these. */
void runtime_watch_expect(struct runtime_watch *watch, runtime_set prepared);
/* As struct runtime_client has them. Without the first, no process is asked for anything. */
gboolean runtime_watch_open(struct runtime_watch *watch, const struct scope *scope,
			    bool wants_events, GError **error);
void runtime_watch_start(struct runtime_watch *watch);
/* Also reads what the runtimes' files still hold. */
void runtime_watch_finish(struct runtime_watch *watch);
