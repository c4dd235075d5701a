/* What the agent knows of the program's seccomp filters. No thread can read its own back, so the
 * wrappers pass each one here on its way to the kernel. One thread's filter counts for all. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>

#include <profd/agent.h>

/* Counts the filters that the program began with, using no system call but the loader's own.
 * Returns whether those can be taken to allow what the agent needs. */
bool sandbox_start(void);

/* From now on no call is allowed. */
void sandbox_close(void);

/* While no wrapper would see a new filter, no call is allowed but the end of a signal guard. */
void sandbox_set_unwrapped(bool is_unwrapped);
bool sandbox_is_unwrapped(void);

/* In a child: looks for filters that came past the wrappers. After one, no call is allowed. */
void sandbox_follow_fork(void);

/* Whether the call would reach the kernel. With NULL for @arguments: whatever they are. */
bool sandbox_allows(long number, const long arguments[6]);

/* Whether the calls that make new shared memory would. */
bool sandbox_allows_start(void);

/* Whether those that start another program would. */
bool sandbox_allows_program(void);

/* Tells recordings how many filters are known, once there is shared memory. */
void sandbox_publish(void);

/* Makes the system call that installs @filter, or strict mode for NULL. */
long sandbox_install(const struct sock_fprog *filter, long number, const long arguments[6]);

/* For the wrappers. */

/* Before the program gives up new privileges. */
PROFD_API void profd_sandbox_expect(void);

/* Whether the program has prepared for a filter, as an ordinary user must, and none was seen;
 * has code that installs one past libc; or is not wrapped. */
PROFD_API bool profd_sandbox_may_be_unseen(void);

/* For a program that this one starts: 0 if it need know nothing, -1 if the agent cannot run in it,
 * and else the number for its ABI_TRUSTED_FILTERS_VARIABLE. */
PROFD_API int profd_sandbox_for_exec(void);
