/* Writes what collectors produce into the stream, and has each new frame named. */
#pragma once

#include "collectors/sample.h"
#include "proto/stream_writer.h"
#include "stacks/stack_context.h"
#include "stacks/symbols/namer.h"

struct stream_sink {
	struct sink base;
	struct stream_writer *stream;
	const struct stack_context *stacks;
	struct namer *namer;
	struct activities *activities;
	bool keeps_registers;
	/* The files of runtimes are named by their symbols alone. */
	bool spares_runtimes;
	/* The share of the stream's definitions that interpreted frames have. */
	size_t interpreted_bytes;
	/* Rises with each reset of the stream, which voids all numbers. */
	uint32_t epoch;
	/* The stream's numbers for images, by their index and span of code, and for layers. */
	GHashTable *mappings;
	/* By their wait objects' numbers: those of the futexes that are being named. */
	GHashTable *futex_addresses;
	/* The last stack that was written, outermost first. The next one tends to share its start.
	 */
	GArray *last_stack;
	/* Notes wait here, since the first come before the stream has begun. */
	GPtrArray *notes;
	bool has_lacked_descriptors;
	struct event_sink *events;
	/* Borrowed, where samples have origins; else NULL. */
	struct origins *origins;
};

void stream_sink_init(struct stream_sink *sink, struct stream_writer *stream,
		      const struct stack_context *stacks, const struct naming_options *naming,
		      bool keeps_registers);
/* Before the images of its frames go. */
void stream_sink_clear(struct stream_sink *sink);

/* The stream's numbers, good until the next stream_sink_catch_up(). */
uint32_t stream_sink_stack(struct stream_sink *sink, struct stack *stack);
uint32_t stream_sink_thread(struct stream_sink *sink, struct thread *thread);
/* The time, thread, stack and states of @sample, and no more. */
struct stream_sample stream_sink_place(struct stream_sink *sink, const struct sample *sample);
/* All but its registers. */
struct stream_sample stream_sink_sample(struct stream_sink *sink, const struct sample *sample);

/* Whether the thing must be defined, or defined again. Leaves in @memo the id to do that under. */
bool stream_sink_is_outdated(const struct stream_sink *sink, struct sink_memo *memo,
			     uint32_t version);

/* Adds that note, the first time. */
void stream_sink_note_lack_of_descriptors(struct stream_sink *sink);

/* Writes the names and notes that are ready, and resets the stream if its definitions are large. */
void stream_sink_catch_up(struct stream_sink *sink);

/* Drops all definitions. False, with nothing done, while frames still wait for their names. */
bool stream_sink_reset(struct stream_sink *sink);
