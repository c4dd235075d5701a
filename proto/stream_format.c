/* Copies and sums messages, and writes one field of one that is too large to build whole. */
#include "proto/stream_format.h"

void wire_append_message(GByteArray *bytes, uint8_t number, const ProtobufCMessage *message)
{
	g_assert(number < 16);
	size_t size = protobuf_c_message_get_packed_size(message);
	uint8_t prefix[11] = { number << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED };
	g_byte_array_append(bytes, prefix, wire_put_varint(prefix + 1, size) - prefix);

	guint start = bytes->len;
	g_byte_array_set_size(bytes, start + size);
	protobuf_c_message_pack(message, bytes->data + start);
}

void stream_append_packet(GByteArray *bytes, const Profd__V1__Packet *packet)
{
	if (!event_packet_append(bytes, packet))
		wire_append_message(bytes, STREAM_PACKET_FIELD, &packet->base);
}

void *message_copy(const ProtobufCMessage *message)
{
	g_autofree uint8_t *bytes = g_malloc(protobuf_c_message_get_packed_size(message) + 1);
	size_t size = protobuf_c_message_pack(message, bytes);
	return protobuf_c_message_unpack(message->descriptor, NULL, size, bytes);
}

void message_free(void *message)
{
	protobuf_c_message_free_unpacked(message, NULL);
}

uint64_t stream_count_samples(const Profd__V1__SampleBatch *batch)
{
	uint64_t count = 0;
	for (size_t i = 0; i < batch->n_counts; i++)
		count += batch->counts[i];
	return count;
}
