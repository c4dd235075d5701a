/* Holds all threads of a crashed process but the one that waits for the report. That one is never
 * traced, so it can end the process whatever becomes of profd. It reads none of their memory. */
#pragma once

#include "daemon/crash/faults.h"

struct held_thread {
	pid_t tid;
	/* Both as they were before the stop. The name is static, or NULL. */
	enum thread_state state;
	const char *system_call;
	/* A thread that is seized runs none of its code again, even if it has not stopped. */
	bool is_seized, has_stopped, has_exited;
	/* Of one that has not stopped, only those that procfs shows. */
	struct registers registers;
	/* The signal that was on its way to the thread, which must still get it. */
	int signal;
};

typedef struct suspension {
	pid_t pid;
	/* Of struct held_thread: all but the waiting one. */
	GArray *threads;
} suspension;

/* SIGCHLD must not be ignored. */
struct suspension *suspension_begin(pid_t pid, pid_t waiting_tid);

/* Ends the crashed thread's wait, and frees @suspension, which may be NULL. If the process is to
 * die, no other thread of it runs before that. */
void suspension_end(struct suspension *suspension, const struct faults *faults);

/* Bounds how long the calling process can hold threads: it goes on within a second if it is
 * stopped, and is killed when the agent stops waiting. */
void suspension_limit_holder(void);
