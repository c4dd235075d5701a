/* What a command needs in its environment for its agents to reach a recording. */
#pragma once

#include "base/account.h"
#include "collectors/agent/listener.h"
#include "stacks/runtimes/launch.h"

/* Adds the recording's socket and, where its events need them, the runtimes' profilers and the
 * preload library. Where a runtime raises events, the latter comes only for a native event that was
 * asked for by name. Crash reports need both. */
gboolean agent_environment_add(struct launch *launch, const struct listening *listening,
			       GError **error);

/* Takes the preload library out again if @command could not load it, or would pass it on
 * unchecked, for which it sets @is_static. Takes @environment over. */
char **agent_environment_suit(char **environment, const char *command, bool *is_static);

/* Fails if @environment has a command load one of profd's libraries that @user cannot read. */
gboolean agent_environment_check(char **environment, const struct account *user, GError **error);
