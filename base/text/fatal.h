/* How profd ends when it cannot go on, as when a limit denies it memory or a thread: with a message
 * and status 1, from whichever thread it happens on. */
#pragma once

#include <glib.h>
#include <signal.h>
#include <stdbool.h>

/* Each may be NULL, and may be called from a signal handler. */
struct fatal_hooks {
	void (*before_message)(void *data);
	/* It need not return. */
	void (*after_message)(void *data);
	/* Gets what another process has sent to one of profd's handlers. */
	void (*take_signal)(void *data, const siginfo_t *info);
	void *data;
};

/* From now on, these end in fatal_exit(): GLib's fatal errors, and a library that aborts, faults or
 * exits for lack of memory. With an after_message hook, so does any abort or fault. */
void fatal_catch(void);
/* Before main() returns. */
void fatal_stop_catching(void);

/* @hooks is borrowed until the next call, and may be NULL. */
void fatal_set_hooks(const struct fatal_hooks *hooks);

/* For a handler whose signal was not profd's own. False where no hook takes it. */
bool fatal_pass_signal_on(const siginfo_t *info);

/* @message is whole lines, as they are to be printed. Allocates nothing. */
G_GNUC_NORETURN void fatal_exit(const char *message);

/* Whether the limits leave profd @size more bytes of memory. */
bool fatal_has_room(size_t size);
/* After a failure whose code may hide that cause, as a thread's EAGAIN does. */
void fatal_exit_if_memory_is_short(void);

/* Where the system refuses memory to a command that reads recordings. Allocates nothing. */
G_GNUC_NORETURN static inline void exit_for_lack_of_memory(void)
{
	fatal_exit("profd: there is not enough memory.\n"
		   "       Raise `ulimit -v`, or read less of a recording with --from and --to.\n");
}
