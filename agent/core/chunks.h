/* The writer's side of a listener's memory: taking chunks, publishing records, counting drops. */
#pragma once

#include "agent/core/thread.h"

/* Whether @size more bytes may go to the lane's present chunk. */
static inline bool lane_has_room(const struct lane *lane, size_t size)
{
	return (uintptr_t)lane->cursor + size <= (uintptr_t)lane->end &&
	       lane->session == atomic_load_explicit(lane->present_session, memory_order_relaxed);
}

/* Makes all before @end readable. */
static inline void lane_publish(struct lane *lane, void *end)
{
	lane->cursor = end;
	/* Pairs with the reader's scan: who sees this size sees the whole record. */
	atomic_store_explicit(&lane->chunk->used, lane->cursor - (uint8_t *)(lane->chunk + 1),
			      memory_order_release);
}

/* Gives the thread's lane at @level a new chunk with room for @size bytes, and returns the stamp
 * for the record. Otherwise counts @event as lost and returns 0. */
uint64_t lane_renew(struct thread *thread, struct level *level, unsigned listener, unsigned event,
		    size_t size);

/* Hands the lane's chunk, if it has one, to the reader. */
void lane_close(struct lane *lane);

/* In a child: the lane's chunk is the parent's to close. */
void lane_disown(struct lane *lane);

/* Counts @event as lost for each of @listeners. */
void chunks_count_loss(unsigned listeners, unsigned event, enum abi_loss cause);

/* Whether the process has memory of its own to write to. If not, @event is counted as lost. */
static inline bool chunks_are_ready(unsigned event)
{
	if (likely(agent_ready()))
		return true;
	if (agent.loss_cause && agent.control)
		chunks_count_loss(agent_listeners_of(event), event, agent.loss_cause);
	return false;
}

/* In a child: forgets what was learnt about the parent's listeners. */
void chunks_forget(void);
