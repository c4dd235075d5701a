/* The command that `profd record` starts: forked at once, and held until the sampling is ready. */
#pragma once

#include <glib.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/types.h>

#include "base/account.h"

#define EXIT_STATUS_FOR_SIGNALS 128

/* What profd changes for itself, and the command must get as profd got it. */
struct inherited_state {
	sigset_t blocked, ignored;
	struct rlimit files;
	/* As alarm() sets; they outlast an exec, but not a fork. */
	struct itimerval timers[ITIMER_PROF + 1];
};

/* The timers stop for profd. */
void inherited_state_take(struct inherited_state *state);

typedef struct command {
	pid_t pid;
	const char *name;
	/* The way to the held child; -1 once it is released. */
	int gate;
	bool has_ended;
	/* Once it has ended: the signal that it died of, or 0; and its status as a shell gives it.
	 */
	int signal, status;
} command;

/* Call it before profd starts a thread. With @leaves_stdout_alone the command writes to standard
 * error instead. It runs as @user, unless that is NULL. The result is freed with g_free(), after
 * command_reap(). */
struct command *command_prepare(char **words, char **environment,
				const struct inherited_state *inherited, const struct account *user,
				bool leaves_stdout_alone, GError **error);

/* Raises its limit on tasks by profd's own threads and helpers, which count toward that. Returns
 * for how many the hard limit has no room, if they are a hundredth of it or more. */
unsigned command_make_up_for_own_tasks(const struct command *command);

/* Lets it make its exec, and waits for that. */
gboolean command_release(struct command *command, GError **error);

/* Never blocks. It stays a zombie, so that its pid is safe to send signals to. */
bool command_has_ended(struct command *command);

/* Waits for its end. One that was never released exits without having run. */
void command_reap(struct command *command);

/* Ends profd by @signal, with no core dump. Returns where that is impossible, as for pid 1. */
void die_of_signal(int signal);
