/* The writer's half that numbers what is defined once, and knows what is not yet written. */
#pragma once

#include "proto/blob_table.h"
#include "proto/stream_writer.h"

struct definitions {
	struct blob_table strings, label_sets, event_type_keys;
	struct key_table frames, stacks;
	uint32_t mapping_count, process_count, thread_count, wait_object_count;

	/* How many entries of each table have been written. */
	uint32_t written_strings, written_label_sets, written_frames, written_stacks;
	/* Messages that wait to be written, and the memory behind them. */
	GPtrArray *mappings, *processes, *threads, *event_types, *wait_objects, *memory;
	/* At least the bytes that waiting strings and messages will take in a packet. */
	size_t waiting_bytes;
};

void definitions_init(struct definitions *definitions);
void definitions_clear(struct definitions *definitions);

/* A copy of @text that is valid UTF-8 and within the stream's limit. NULL gives "". */
char *definitions_clean_text(const char *text);

/* These do what their namesakes in stream_writer.h promise. */
uint32_t definitions_intern_string(struct definitions *definitions, const char *text);
uint32_t definitions_intern_frame(struct definitions *definitions, Profd__V1__FrameKind kind,
				  uint32_t mapping, uint64_t offset, bool *is_new);
uint32_t definitions_intern_label_set(struct definitions *definitions, const uint32_t *keys,
				      const uint32_t *values, size_t count, uint32_t span);
uint32_t definitions_intern_event_type(struct definitions *definitions,
				       const struct stream_event_type *type, bool *is_new);
uint32_t definitions_add_mapping(struct definitions *definitions,
				 const struct stream_mapping *mapping);
uint32_t definitions_add_process(struct definitions *definitions, uint32_t id,
				 const struct stream_process *process);
uint32_t definitions_add_thread(struct definitions *definitions, uint32_t id,
				const struct stream_thread *thread);
uint32_t definitions_add_wait_object(struct definitions *definitions, uint32_t id,
				     const struct stream_wait_object *object);

/* At least the size of the packet that definitions_write() would make; 0 if nothing waits. */
static inline size_t definitions_waiting_size(const struct definitions *definitions)
{
	return definitions->waiting_bytes +
	       (size_t)(definitions->frames.count - definitions->written_frames) * 16 +
	       (size_t)(definitions->stacks.count - definitions->written_stacks) * 10;
}

/* Hands all that waits to @handler, in one packet. */
void definitions_write(struct definitions *definitions, packet_handler *handler, void *data);
