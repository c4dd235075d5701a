/* What a command needs in its environment for its agents to reach a recording. */
#pragma once

#include "collectors/agent/listener.h"

/* The path of one of profd's own libraries, in the build tree or under profd's install prefix,
 * wherever that has been moved. @build_folder is its folder from the build tree's root. */
char *agent_library_path(const char *name, const char *build_folder, GError **error);

/* Takes @environment over, and returns it with the recording's socket and, where its events need
 * them, the .NET profiler and the preload library. A command that @is_managed gets the latter only
 * for a native event that was asked for by name. Crash reports need both. NULL on failure. */
char **agent_environment_add(char **environment, const struct listening *listening, bool is_managed,
			     GError **error);

/* Takes the preload library out again if @command could not load it, or would pass it on
 * unchecked, for which it sets @is_static. Takes @environment over. */
char **agent_environment_suit(char **environment, const char *command, bool *is_static);
