/* Sends a thread from a ptrace stop through dlopen() and one function of that library, and back to
 * where it was. All that it needs lies on its own stack, so it needs no tracer on the way. */
#pragma once

#include <stddef.h>
#include <sys/types.h>
#include <time.h>

#include "stacks/arch/registers.h"

/* What has become of the system call that the stop found. */
enum call_state { CALL_NONE, CALL_ENDED, CALL_INTERRUPTED };

struct borrowed_thread {
	pid_t tid;
	struct registers registers;
	enum call_state call_state;
	/* The number of that call, and its result if it has ended. */
	int64_t call, result;
	/* In a call such as ppoll(), the one from before the call. */
	uint64_t signal_mask;
};

/* As stopped_thread_read(). Also false where the thread could not be brought back exactly. */
bool borrowed_thread_read(pid_t tid, struct borrowed_thread *thread);

static inline uint64_t borrowed_thread_argument(const struct borrowed_thread *thread,
						unsigned index)
{
	return thread->registers.values[system_call_registers[index]];
}

/* Changes an argument with which its interrupted call starts again. */
bool borrowed_thread_set_argument(struct borrowed_thread *thread, unsigned index, uint64_t value);

/* Whether the text of a thread's status in procfs tells of a shadow stack, which rules this out. */
bool status_has_shadow_stack(const char *status);

enum load_result { LOAD_UNDER_WAY, LOAD_DONE, LOAD_FAILED, LOAD_LOCK_BUSY };

/* What the thread leaves for profd. */
struct load_report {
	/* profd's. Once that is gone, the program has used this memory again. */
	uint64_t mark;
	/* An enum load_result, which is written after the text. */
	uint64_t result;
	/* dlerror()'s. */
	char text[496];
};

/* Addresses are the target's. */
struct load_request {
	uint64_t errno_location, mutex_timedlock, mutex_unlock, dlopen, dlsym, dlerror;
	/* From errno to what the thread keeps for its next dlerror(). */
	int64_t dlerror_state_offset;
	/* The thread gives up if it cannot have this mutex by that time, on CLOCK_REALTIME. */
	uint64_t loader_lock;
	struct timespec deadline;
	uint64_t report;
	/* Bit N-1 for signal N. They are put off until the thread is back. */
	uint64_t delayed_signals;
};

/* The code that the thread runs, at any address. */
const uint8_t *load_stub(size_t *size);

/* Writes below the thread's stack pointer through @memory, its /proc/PID/mem, and then turns it to
 * the @stub in one step. Where it returns false, the thread goes on as it would have. */
bool borrowed_thread_send(const struct borrowed_thread *thread, int memory, uint64_t stub,
			  const struct load_request *request, const char *path,
			  const char *function);

/* For a call with a descriptor, a buffer and a size, which has ended with a part of its bytes. In
 * the same way, has the thread move the rest and return the sum. */
bool borrowed_thread_finish_transfer(const struct borrowed_thread *thread, int memory,
				     uint64_t stub);
