/* A process beside the command, in profd's process group. Nothing in a signal says whether it was
 * sent to profd or to the whole group; one that the witness got too has reached the command. */
#pragma once

#include <glib.h>
#include <signal.h>
#include <sys/types.h>

struct witness {
	pid_t pid;
	/* Readable when it has got a signal; -1 once it is gone. It exits when this is closed. */
	int socket;
};

/* All signals must be blocked, and no thread started. */
gboolean witness_start(struct witness *witness, pid_t command, GError **error);
void witness_end(struct witness *witness);

/* Adds to @counts, by number, all the signals that it has got since the last call. */
void witness_collect(struct witness *witness, unsigned counts[NSIG]);

/* Until the next witness_collect(), it sends profd SIGCONT whenever the command is not stopped. */
void witness_watch_command(const struct witness *witness);
