/* Loads the agent into running processes, with the caller's own rights. */
#pragma once

#include "stacks/target/scope.h"

struct injector;

/* For the pids of @scope, which must outlive it, without their children. A search for a thread ends
 * once @cancel can be read. The caller must have no other thread yet. */
struct injector *injector_new(const struct scope *scope, int cancel, GError **error);
void injector_free(struct injector *injector);

/* Starts their agents, which route nothing yet. None is touched unless all pass the checks. */
gboolean injector_load(struct injector *injector, GError **error);

/* An agent_router: has the agent in @pid follow its listeners. */
gboolean injector_route(void *injector, pid_t pid, GError **error);
