/* Reads /proc/PID/timens_offsets. */
#include "stacks/target/time_namespace.h"

#include "base/clock.h"
#include "stacks/target/procfs.h"

/* A line holds a clock's name, signed seconds, and nanoseconds to add to those. */
static int64_t offset_of(const char *text, const char *clock)
{
	char *at = text ? strstr(text, clock) : NULL;
	if (!at)
		return 0;
	int64_t seconds = g_ascii_strtoll(at + strlen(clock), &at, 10);
	return seconds * (int64_t)SECOND + g_ascii_strtoll(at, NULL, 10);
}

struct clock_offsets time_namespace_offsets(pid_t pid)
{
	g_autofree char *text = procfs_read(NULL, "%d/timens_offsets", pid);
	return (struct clock_offsets){ offset_of(text, "monotonic"), offset_of(text, "boottime") };
}
