/* Answers, for one tick, whom a waiting thread waited for and what that one was doing.
 * Ticks go by their index. Threads go by the numbers of the log's segment. */
#pragma once

#include "analysis/profile/blame/wait_log.h"

#define NO_TICK UINT32_MAX

struct wait_index;

/* Sorts and borrows @log, which is whole and flushed. */
struct wait_index *wait_index_new(struct wait_log *log);
void wait_index_free(struct wait_index *index);

/* The last tick of a sample that has @time; NO_TICK if the stream lacks it. */
uint32_t wait_index_tick(const struct wait_index *index, uint64_t time);

/* One number for all of a thread's, in any segment and across an exec; the same for its process. */
uint32_t wait_index_thread(const struct wait_index *index, uint32_t thread);
uint32_t wait_index_process(const struct wait_index *index, uint32_t thread);

/* The wait in which @thread was at @tick, or NULL. */
const struct thread_sample *wait_index_wait(const struct wait_index *index, uint32_t thread,
					    uint32_t tick);

/* Whether the waker of @wait may differ from one of its ticks to the next, or be doing something.
 */
bool wait_index_has_chain(const struct wait_index *index, const struct thread_sample *wait);

struct link {
	/* Its kind may also be WAKER_NONE_YET. */
	struct stream_waker waker;
	/* What a waking thread did; 0 if that is not known. */
	uint32_t stack;
	/* If that thread was waiting too; else NULL. */
	const struct thread_sample *wait;
	bool lacks_cpu;
};

struct link wait_index_follow(const struct wait_index *index, const struct thread_sample *wait,
			      uint32_t tick);
