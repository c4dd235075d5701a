/* Probes on each thread of a scope. No thread can inherit one, and one on a CPU would be planted in
 * strangers too. So each thread gets its own, with its own rings, as soon as profd hears of it. */
#pragma once

#include "collectors/perf/event_source.h"

struct probe_threads;

/* Of pid_t: the present threads of @scope, without profd's own. */
GArray *scope_list_threads(const struct scope *scope);

/* Opens those of @sources that are probes. @sources must outlive the result. */
struct probe_threads *probe_threads_open(struct event_source *sources, unsigned count,
					 const struct scope *scope, struct event_sampler *sampler,
					 GError **error);
void probe_threads_free(struct probe_threads *threads);

void probe_threads_start(struct probe_threads *threads, struct capture *capture);

/* After a drain: takes up the new threads, and lets go of some that have exited. */
void probe_threads_follow(struct probe_threads *threads);

/* Says how many threads were probed late, or not at all. */
void probe_threads_finish(struct probe_threads *threads);
