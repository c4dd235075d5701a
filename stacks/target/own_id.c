/* The last number of the NSpid line, which anyone may read. */
#include "stacks/target/own_id.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

pid_t task_own_id(pid_t pid, pid_t tid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/status", pid, tid);
	g_autofree char *status = NULL;
	if (!g_file_get_contents(path, &status, NULL, NULL))
		return 0;
	char *line = strstr(status, "\nNSpid:\t");
	if (!line)
		return tid;
	*strchrnul(line + 1, '\n') = '\0';
	return (pid_t)strtol(strrchr(line, '\t'), NULL, 10);
}
