/* The ways of a service's worker to a process whose memory the kernel closes to it. A user's own
 * worker gets a descriptor from its broker. Any other gets a reader: a process that holds the
 * descriptor, and answers questions with rules, frames and names. It may be slow, and it may lie.
 * All of this is for the thread that drains. */
#pragma once

#include "base/notes.h"
#include "stacks/target/process.h"

/* The largest question or answer. A socket takes that in one piece. */
#define READER_MESSAGE_SIZE (128u << 10)

/* A question is one of these, as a uint64_t, and what its topic needs. */
enum reader_topic {
	/* See stacks/runtimes/jit/closed_code.h. */
	READER_CODE,
	/* See stacks/runtimes/engine/closed_access.h. */
	READER_ENGINE,
};

/* For a recording of many users: the readers of one then get only a share of its time, of which
 * they can save up @credit. */
void closed_memory_share_time(uint64_t credit);

/* For a read of the live process that the kernel has refused. */
size_t closed_memory_read(struct process *process, uint64_t address, void *to, size_t size);

/* Whether only a reader can look into @process. */
bool closed_memory_needs_reader(struct process *process);

/* Its readers from now on open the file that is mapped at @address, as its engine's. */
void closed_memory_set_engine(struct process *process, uint64_t address);

/* Waits a limited time for the answer, and gives its size. It is -1 where none has come, or one of
 * more than @room; a later try may succeed. @more follows the question. */
ssize_t closed_memory_ask(struct process *process, enum reader_topic topic, const void *question,
			  size_t size, struct memory_range more, void *answer, size_t room);

/* Adds a note, once, if a reader has failed @process, which must have a closed_memory. */
void closed_memory_tell_of_failure(struct process *process, struct notes *notes);

/* Closes what was opened for @process, which ends its reader. */
void closed_memory_leave(struct process *process);
