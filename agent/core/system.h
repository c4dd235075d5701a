/* The agent's one way into the kernel. All of it is safe in a signal handler, leaves errno alone,
 * is no cancellation point, and passes nothing that the program could interpose. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>

#include <profd/agent.h>

#define KERNEL_SIGSET_SIZE 8
#define NAP_NANOSECONDS 100000

/* Returns the call's result, or a negated errno. A call that the program's seccomp filters would
 * not let pass is not made, and gives -EPERM. */
#define system_call(...) SYSTEM_CALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYSTEM_CALL_PADDED(number, a, b, c, d, e, f, ...)                                     \
	profd_system_call(number, (const long[]){ (long)(a), (long)(b), (long)(c), (long)(d), \
						  (long)(e), (long)(f) })
PROFD_API long profd_system_call(long number, const long arguments[6]);

/* For calls that return an address: NULL for an error. */
static inline void *system_address(long result)
{
	return (unsigned long)result > -4096UL ? NULL : (void *)result;
}

/* Waits, briefly, for other threads' calls that were judged before a filter was added. */
void system_settle(void);
void system_follow_fork(void);

/* Sleeps for @length tenths of a millisecond, or returns at once where it may not. */
static inline void system_nap(unsigned length)
{
	system_call(SYS_nanosleep, &(struct timespec){ .tv_nsec = length * NAP_NANOSECONDS });
}

typedef void line_handler(void *data, const char *line);

/* Passes on each line of a file, cut at 127 bytes. False if it cannot be opened. */
bool system_read_lines(const char *path, line_handler *handler, void *data);

/* A stretch of work that no signal handler interrupts, unless a filter forbids blocking them. */
struct signal_guard {
	uint64_t mask;
	bool is_on;
};

PROFD_API struct signal_guard profd_signal_guard_enter(void);
PROFD_API void profd_signal_guard_leave(struct signal_guard guard);
