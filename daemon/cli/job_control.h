/* The part of a relay that concerns stops, process groups and the terminal.
 *
 * Alone, a shell's job leads its process group, so its setpgid(0, 0) changes nothing. Under profd
 * that call makes a second group, and the two must then be treated as one job. */
#pragma once

#include <stdbool.h>
#include <sys/signalfd.h>
#include <sys/types.h>

struct job_control {
	pid_t command;
	bool has_given_terminal;
	/* Another process of profd's group has turned out to need it. */
	bool keeps_terminal;
};

/* The signal by which the command is stopped, or 0. */
int job_control_stop_signal(const struct job_control *job);

/* Stops profd by @signal, which must be blocked, and returns once it is continued. */
void job_control_follow_stop(int signal);

/* Passes on a signal for profd's group where the command has left that. */
void job_control_extend_signal(struct job_control *job, const struct signalfd_siginfo *info);

/* Gives the terminal to the command's own group while the job has it. SIGTTOU must be blocked. */
void job_control_share_terminal(struct job_control *job);
