/* What the stream's writer and its reader agree on, beyond the schema. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "proto/profd.pb-c.h"

#define STREAM_MAGIC "profd"
#define STREAM_VERSION 1

/* Stream's only field, and its tag: the first byte of every packet. */
#define STREAM_PACKET_FIELD 1
#define STREAM_PACKET_TAG (STREAM_PACKET_FIELD << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)

/* The reader refuses more than these. */
#define STREAM_MAX_PACKET_SIZE (4u << 20)
#define STREAM_MAX_INLINE_DEPTH 1024u
#define STREAM_MAX_LABELS 256u
#define STREAM_MAX_KERNEL_EVENTS 64u
#define STREAM_MAX_STACK_DEPTH (1u << 17)
/* Of one kind, between two resets. */
#define STREAM_MAX_DEFINITIONS (1u << 26)
#define STREAM_MAX_SEGMENT_TEXT (256u << 20)
#define STREAM_MAX_EVENT_TYPES (1u << 16)

/* The writer cuts a longer text, and a longer command line. */
#define STREAM_MAX_TEXT_SIZE (64u << 10)

/* A packet around @message that lives to the end of the block, as STREAM_PACKET(END, end, &end). */
#define STREAM_PACKET(KIND, field, message)                                                     \
	(&(Profd__V1__Packet){ .base = PROTOBUF_C_MESSAGE_INIT(&profd__v1__packet__descriptor), \
			       .kind_case = PROFD__V1__PACKET__KIND_##KIND,                     \
			       .field = (message) })

/* Appends @message to @bytes as the length-delimited field @number of an enclosing message. */
void wire_append_message(GByteArray *bytes, uint8_t number, const ProtobufCMessage *message);

void stream_append_packet(GByteArray *bytes, const Profd__V1__Packet *packet);
/* The same bytes as from protobuf-c, which is too slow for a flood of events. Does nothing and
 * returns false unless it holds events, with no field of a later version. */
bool event_packet_append(GByteArray *bytes, const Profd__V1__Packet *packet);

/* The second frees what the first, or an unpacking, has made. */
void *message_copy(const ProtobufCMessage *message);
void message_free(void *message);

uint64_t stream_count_samples(const Profd__V1__SampleBatch *batch);

/* Returns the end of what it wrote, at most 10 bytes. */
static inline uint8_t *wire_put_varint(uint8_t *to, uint64_t value)
{
	for (; G_UNLIKELY(value >= 0x80); value >>= 7)
		*to++ = value | 0x80;
	*to = value;
	return to + 1;
}
