/* Translates an id from profd's pid namespace into that of the task itself. */
#pragma once

#include <sys/types.h>

/* Of thread @tid of @pid; 0 if it is gone. */
pid_t task_own_id(pid_t pid, pid_t tid);
