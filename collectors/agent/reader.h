/* One listener's side of an agent's memory. It makes no system call on that memory, and trusts none
 * of it: it keeps its own cursors, copies, then checks. Each call does a bounded amount of work. */
#pragma once

#include "collectors/agent/cycle_clock.h"
#include "collectors/agent/run.h"

/* An agent's memory as it is mapped, with its header's facts, checked. */
struct ring_memory {
	struct abi_control *control;
	const uint8_t *area;
	unsigned listener;
	uint32_t unit_count;
	enum abi_clock clock;
	struct catalogue *catalogue;
};

struct ring_handler {
	/* Takes @run over. */
	void (*take_run)(void *data, struct run *run);
	/* @cause is static. */
	void (*count_loss)(void *data, const char *cause, uint64_t count);
	void *data;
};

struct ring_reader {
	struct ring_memory memory;
	struct abi_listener *listener;
	struct ring_handler handler;
	struct cycle_clock *clock;
	struct abi_settings settings;
	uint32_t session, unit_limit;
	/* Every time is brought between these two. */
	uint64_t since, now;
	/* The agent's clock at about @now. */
	uint64_t now_stamp;
	/* The line that served last, and how far it holds. */
	struct clock_line line;
	uint64_t line_length;

	struct chunk_cursor *cursors;
	uint64_t lost[ABI_LOSS_LIMIT];
	/* The caller may set this to be told of the agent's drops only later. */
	bool holds_losses;
	/* Kept events with a stamp below this are still to be replayed; or 0. */
	uint64_t replay_until;
	/* A bit for each context that is still to be read. */
	uint64_t contexts_due[ABI_CONTEXT_COUNT / 64];
};

/* Starts to listen in a slot that the caller holds. With @adopt, the agent has been writing there
 * since its start. No event gets a time before @since. @clock must outlive the reader. */
struct ring_reader *ring_reader_new(const struct ring_memory *memory,
				    const struct abi_settings *settings, bool adopt, uint64_t since,
				    struct cycle_clock *clock, const struct ring_handler *handler);

/* Hands on all that is published, and what was lost. Returns the bytes that it read. */
size_t ring_reader_drain(struct ring_reader *reader);

/* Has the agent send each function's names again, with its next frame. */
void ring_reader_ask_for_names(struct ring_reader *reader);

/* Stops the agent's writing. One more drain gets all that was raised before. */
void ring_reader_mute(struct ring_reader *reader);

void ring_reader_free(struct ring_reader *reader);

/* For replay.c: the time of a whole stamp, which may lie before the reader's `since`. */
uint64_t ring_reader_time_of(struct ring_reader *reader, uint64_t stamp);
