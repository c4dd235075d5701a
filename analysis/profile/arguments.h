/* The arguments of a profile's commands, and the texts that repeat them. */
#pragma once

#include "analysis/profile/profile.h"

struct arguments;

struct arguments *arguments_new(const struct profile *profile);
struct arguments *arguments_of_command(const char *command);
void arguments_free(struct arguments *arguments);

/* Each returns a copy of its text, to be freed. */

/* A command becomes its program. Pids stay, with the first word of their names; so does a cgroup.
 */
char *arguments_hide_in_target(const struct arguments *arguments, const char *target);
/* Some programs name a thread after their command line. Such a name ends before an argument. */
char *arguments_hide_in_process(const struct arguments *arguments, const char *process);
char *arguments_hide_in_thread(const struct arguments *arguments, const char *process,
			       const char *thread);
/* In a note or a cause, each argument becomes "[argument]". */
char *arguments_hide_in_message(const struct arguments *arguments, const char *message);
