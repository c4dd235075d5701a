/* Frames and names for the control protocol's messages. */
#include "daemon/control/wire.h"

#include <string.h>

static const char *const mode_names[] = {
	[SAMPLE_CPU_TIME] = "cpu",
	[SAMPLE_WALL_TIME] = "wall",
	[SAMPLE_NOTHING] = "none",
};

GBytes *wire_pack(const ProtobufCMessage *message)
{
	size_t size = protobuf_c_message_get_packed_size(message);
	uint32_t length = GUINT32_TO_BE(size);
	uint8_t *bytes = g_malloc(LENGTH_SIZE + size);
	memcpy(bytes, &length, LENGTH_SIZE);
	protobuf_c_message_pack(message, bytes + LENGTH_SIZE);
	return g_bytes_new_take(bytes, LENGTH_SIZE + size);
}

GBytes *wire_pack_refusal(const GError *error)
{
	g_autofree char *text = g_utf8_make_valid(error->message, -1);
	Profd__V1__Refusal refusal = PROFD__V1__REFUSAL__INIT;
	refusal.reason = error->domain == REFUSAL ? error->code : REASON(FAILED);
	refusal.message = text;
	Profd__V1__Reply reply = PROFD__V1__REPLY__INIT;
	reply.refusal = &refusal;
	return wire_pack(&reply.base);
}

uint32_t wire_length(const uint8_t bytes[LENGTH_SIZE])
{
	uint32_t length;
	memcpy(&length, bytes, LENGTH_SIZE);
	return GUINT32_FROM_BE(length);
}

char **message_list(char **texts, size_t count)
{
	char **list = g_new0(char *, count + 1);
	for (size_t i = 0; i < count; i++)
		list[i] = texts[i];
	return list;
}

const char *name_of_mode(enum sampling_mode mode)
{
	return mode_names[mode];
}

int mode_of_name(const char *name)
{
	for (size_t mode = 0; mode < G_N_ELEMENTS(mode_names); mode++)
		if (g_str_equal(name, mode_names[mode]))
			return (int)mode;
	return *name ? -1 : SAMPLE_CPU_TIME;
}
