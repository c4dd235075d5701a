/* What the agent keeps for each thread that has raised something. */
#pragma once

#include <pthread.h>

#include "agent/core/agent.h"

/* A raise, one in a signal handler that interrupts it, and one in a handler that interrupts that.
 */
#define NESTING_LIMIT 3

/* Where a thread writes for one listener. */
struct lane {
	uint8_t *cursor;
	/* NULL sends the next record to a new chunk. */
	uint8_t *end;
	struct abi_chunk *chunk;
	/* The listener's present session, and the chunk's. */
	const _Atomic uint32_t *present_session;
	uint32_t session;
	/* The state of the chunk's first unit, until the chunk is closed. */
	_Atomic uint8_t *_Atomic unit;
};

/* A raise that interrupts another writes to lanes of its own. */
struct level {
	/* The frame of the raise that is under way, or 0. */
	uintptr_t frame;
	struct lane lanes[ABI_LISTENER_COUNT];
};

struct thread {
	uint32_t tid;
	/* When it last took a chunk. */
	uint64_t renewal_time;
	/* Rises as it sets out to take one, so that a raise can tell that a handler came between.
	 */
	_Atomic uint32_t renewals[ABI_LISTENER_COUNT];
	/* Made after the thread's destructors ran, so nothing but its maker will free it. */
	bool is_transient;

	/* The mirror of what follows, for late listeners. NULL until needed, or if none is free. */
	struct abi_context *shared;
	uint32_t shared_index;
	bool sought_shared;
	uint32_t changing;
	/* May pass ABI_SPAN_LIMIT. */
	uint32_t depth;
	/* A bit for each label in use. */
	_Atomic uint32_t labels_used;
	uint64_t span_starts[ABI_SPAN_LIMIT];
	struct abi_span spans[ABI_SPAN_LIMIT];
	struct abi_label labels[ABI_LABEL_LIMIT];

	/* Not first: a raise loads from the starts of other pages, and the processor holds a load
	 * back behind a store to the same offset in any page. */
	struct level levels[NESTING_LIMIT];
};

/* Other models of thread-local storage may allocate, which a signal handler must not. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

extern THREAD_LOCAL struct thread *current_thread;

bool threads_start(void);

/* The calling thread's id, with no system call. */
PROFD_API uint32_t profd_thread_id(void);
PROFD_API uint32_t profd_thread_id_of(pthread_t thread);

struct thread *thread_create(void);
void thread_destroy(struct thread *thread);

/* The calling thread's, or NULL if there is no memory. Hand it back with thread_put(). */
static inline struct thread *thread_get(void)
{
	return likely(current_thread) ? current_thread : thread_create();
}

static inline void thread_put(struct thread *thread)
{
	if (unlikely(thread->is_transient))
		thread_destroy(thread);
}

/* In a child: drops the parent's chunks. True if the fork interrupted a call of the agent. */
bool thread_follow_fork(void);
