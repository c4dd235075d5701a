/* What the wrappers call when a change concerns both the agent's core and its crash handling. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>
#include <stddef.h>

#include <profd/agent.h>

/* Wraps a new thread's function, so that it has its stack's bounds and its spare stack, and calls
 * @on_start, if any. Returns the argument for profd_thread_run(), or NULL. */
PROFD_API void *profd_thread_prepare(void *(*function)(void *), void *argument, size_t stack_size,
				     void (*on_start)(void));
PROFD_API void *profd_thread_run(void *start);
/* For a thread that could not be made. */
PROFD_API void profd_thread_abandon(void *start);

/* sandbox_install(), once the agent has given up what @filter forbids. */
PROFD_API long profd_sandbox_enter(const struct sock_fprog *filter, long number,
				   const long arguments[6]);

/* Before the calling thread loses the right to read the cycle counter. */
PROFD_API void profd_sandbox_forbid_clock(void);

/* For an agent that was injected: whether the program's calls pass it by, so that it could miss a
 * seccomp filter. A child that was forked meanwhile gets memory of its own once that ends. */
PROFD_API void profd_set_unwrapped(bool is_unwrapped);
