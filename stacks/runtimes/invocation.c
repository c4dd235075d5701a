/* Reads a process's arguments and environment, and searches them. */
#include "stacks/runtimes/invocation.h"

struct invocation *invocation_read(pid_t pid, bool is_before_command)
{
	g_auto(GStrv) arguments = procfs_arguments(pid);
	g_auto(GStrv) environment = procfs_environment(pid);
	if (!arguments || !*arguments || !*environment)
		return NULL;
	struct invocation *invocation = g_rc_box_new(struct invocation);
	*invocation = (struct invocation){ g_steal_pointer(&arguments),
					   g_steal_pointer(&environment), is_before_command };
	return invocation;
}

struct invocation *invocation_ref(struct invocation *invocation)
{
	return invocation ? g_rc_box_acquire(invocation) : NULL;
}

static void invocation_clear(void *data)
{
	struct invocation *invocation = data;
	g_strfreev(invocation->arguments);
	g_strfreev(invocation->environment);
}

void invocation_unref(void *invocation)
{
	if (invocation)
		g_rc_box_release_full(invocation, invocation_clear);
}

bool invocation_is_prepared(const struct invocation *invocation, const char *variable,
			    const char *own)
{
	return invocation->is_before_command ||
	       strstr(g_environ_getenv(invocation->environment, variable) ?: "", own);
}
