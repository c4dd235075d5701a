/* The program's own actions for the signals that dump core. Where one of those could end the
 * process, the kernel has the agent's handler. */
#pragma once

#include <signal.h>
#include <stdbool.h>

typedef void signal_handler(int number, siginfo_t *info, void *context);

/* Installs @handler for all those signals, and takes what they had as the program's. With
 * @is_routed, the program's calls reach the wrappers though those lie behind libc. */
void actions_arm(signal_handler *handler, bool is_routed);
/* The same again, for any whose handler was replaced behind the agent's back. */
void actions_reclaim(void);

/* Puts the program's own back. False where the agent had none, or in a child of vfork(). */
bool actions_disarm(void);

void actions_follow_fork(void);

/* All of these are safe in a signal handler. */
/* Whether the program's calls have come through the wrappers. After a dlopen() they do not. */
bool actions_are_wrapped(void);
/* Whether it is a fault or an abort, whose handler may crash, exit or give up. */
bool signal_means_crash(int number);
/* Whether it asks the process to end, and comes from none of its instructions. */
bool signal_is_request(int number);
struct sigaction action_of(int number);
/* If the action is Go's: whether that has replaced a handler, which may recover from a fault. */
bool action_is_passed_on_by_go(int number);
void action_set(int number, const struct sigaction *action);
/* Gives the signal back to the kernel. */
void action_restore_default(int number);
