/* How a process was started, which tells whether the files that its runtime writes are the user's.
 * profd gives its own settings a spelling that nobody types, so that they can be told apart. */
#pragma once

#include "stacks/target/process.h"

/* Shared as a GRcBox. */
struct invocation {
	char **arguments, **environment;
	/* That of `profd record` itself, which lacks what profd has added. */
	bool is_before_command;
};

/* NULL where the process is gone, in the middle of an exec, or closed to us. */
struct invocation *invocation_read(pid_t pid, bool is_before_command);
/* Both take NULL. */
struct invocation *invocation_ref(struct invocation *invocation);
void invocation_unref(void *invocation);

/* Whether @variable holds @own, the words that profd has put there. */
bool invocation_is_prepared(const struct invocation *invocation, const char *variable,
			    const char *own);
