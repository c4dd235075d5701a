/* Knows the wording of `attach`, the service and a filtered copy. */
#include "analysis/profile/target.h"

#include <glib.h>

#define SCOPES                                                                          \
	"all processes|chosen processes|your processes|the whole host|a scrape|cgroup " \
	"/\\S*|" TARGET_OF_A_PART
#define PROCESS "\\d+( \\(.{0,15}\\))?"
#define LISTS "pids? " PROCESS "(, " PROCESS "){0,64}( and \\d+ more)?|" TARGET_OF_HISTORY ".*"

enum target_kind target_kind_of(const char *target)
{
	if (g_regex_match_simple("^(" TARGET_OF_HISTORY ")?(" SCOPES ")\\z", target, 0, 0))
		return TARGET_SCOPE;
	return g_regex_match_simple("^(" LISTS ")\\z", target, 0, 0) ? TARGET_LIST : TARGET_COMMAND;
}
