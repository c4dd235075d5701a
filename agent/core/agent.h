/* The agent's private state. Whatever guides a write lies here, out of a reader's reach. */
#pragma once

#include <signal.h>
#include <sys/types.h>
#include <time.h>

#include <profd/agent.h>

#include "agent/abi/layout.h"
#include "agent/core/system.h"

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define NANOSECONDS_PER_SECOND UINT64_C(1000000000)
#define ALL_LISTENERS ((1U << ABI_LISTENER_COUNT) - 1)

struct agent {
	/* NULL until the agent has started, and if it could not. In a child that could make none of
	 * its own, the parent's. */
	struct abi_control *control;
	/* Lies in a page that a fork wipes, so that even a fork without handlers is noticed. */
	_Atomic bool *is_own;
	enum abi_clock clock;
	/* How far the time namespace's clock is ahead of the machine's. */
	uint64_t clock_offset;
	uint32_t unit_count;
	/* Why events are lost while the memory is not its own; else 0. */
	_Atomic enum abi_loss loss_cause;
	/* Reading the clock would kill the program. */
	_Atomic bool has_no_clock;
	/* Gives a child of fork() memory of its own, if it has none yet. Set before @control. */
	void (*follow_fork)(void);
};

extern struct agent agent;

static inline uint64_t clock_nanoseconds(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec * NANOSECONDS_PER_SECOND + now.tv_nsec;
}

static inline uint64_t agent_stamp(void)
{
	if (likely(agent.clock == ABI_CLOCK_CYCLES))
		return abi_read_cycles();
	return clock_nanoseconds(CLOCK_MONOTONIC) - agent.clock_offset;
}

/* Whether this process has shared memory to write to. */
static inline bool agent_ready(void)
{
	if (unlikely(!agent.control))
		return false;
	if (likely(atomic_load_explicit(agent.is_own, memory_order_acquire)))
		return true;
	agent.follow_fork();
	return atomic_load(agent.is_own);
}

/* The process's own shared memory, or NULL. */
PROFD_API struct abi_control *profd_control(void);

/* Has recordings tell their users. */
PROFD_API void profd_notice(enum abi_notice notice);

/* Pairs with abi_listen(): who sees a listener's bit sees its session and settings. */
static inline unsigned agent_listeners_of(unsigned event)
{
	return atomic_load(&agent.control->listeners_of[event]) & ALL_LISTENERS;
}

static inline uint64_t signal_bit(int number)
{
	return UINT64_C(1) << (number - 1);
}
