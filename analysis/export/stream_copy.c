/* Checks each packet, and passes it on as it is or to the part of its recording. */
#include "analysis/export/stream_copy.h"

#include "analysis/export/part.h"
#include "analysis/profile/held_packets.h"
#include "proto/stream_format.h"

/* No processor has more; and a batch of so many stays within the limit on a packet. */
#define MAX_REGISTERS 64

struct copy {
	struct part_options options;
	struct stream_reader *reader;
	struct profile *profile;
	struct builder *builder;
	struct encoder *encoder;
	/* Of the recording that is being read; NULL where there is no filter. */
	struct part *part;
	/* With --thread or --program, packets wait for the last names, at their segment's end. */
	struct held_packets *held;
	GByteArray *bytes;
};

static void write_packet(const Profd__V1__Packet *packet, void *data)
{
	struct copy *copy = data;
	g_byte_array_set_size(copy->bytes, 0);
	stream_append_packet(copy->bytes, packet);
	encoder_write(copy->encoder, copy->bytes->data, copy->bytes->len);
}

static void add_to_part(const Profd__V1__Packet *packet, void *part)
{
	part_add(part, packet);
}

static gboolean end_segment(struct copy *copy, bool ends_recording, GError **error)
{
	if (!copy->part)
		return TRUE;
	gboolean is_released = held_packets_release(copy->held, add_to_part, copy->part, error);
	if (is_released && !ends_recording) {
		part_end_segment(copy->part);
		return TRUE;
	}
	copy->profile->has_marks |= part_finish(copy->part);
	g_clear_pointer(&copy->part, part_free);
	return is_released;
}

static const char *check_packet(struct copy *copy, const Profd__V1__Packet *packet)
{
	if (packet->kind_case == PROFD__V1__PACKET__KIND_HEADER && packet->header->settings &&
	    packet->header->settings->n_register_names > MAX_REGISTERS)
		return "it passes the limit of 64 registers";
	return builder_add(copy->builder, packet);
}

static gboolean copy_packet(struct copy *copy, const Profd__V1__Packet *packet, GError **error)
{
	bool is_header = packet->kind_case == PROFD__V1__PACKET__KIND_HEADER;
	bool is_reset = packet->kind_case == PROFD__V1__PACKET__KIND_RESET;
	if ((is_header || is_reset) && !end_segment(copy, is_header, error))
		return FALSE;
	const char *fault = check_packet(copy, packet);
	if (fault) {
		stream_reader_blame(copy->reader, fault, error);
		return FALSE;
	}
	const struct filter *filter = copy->options.filter;
	if (filter_is_empty(filter)) {
		write_packet(packet, copy);
	} else if (is_header) {
		copy->options.origin = copy->profile->settings.start_unix_time;
		copy->part =
			part_new(&copy->options, packet->header, builder_segment(copy->builder));
	} else if (is_reset) {
		part_start_segment(copy->part, builder_segment(copy->builder));
	} else if (!filter_needs_last_names(filter)) {
		part_add(copy->part, packet);
	} else if (packet->kind_case != PROFD__V1__PACKET__KIND_DEFINITIONS &&
		   packet->kind_case != PROFD__V1__PACKET__KIND_NAMES) {
		return held_packets_add(copy->held, packet, error);
	}
	return packet->kind_case != PROFD__V1__PACKET__KIND_WATERMARK ||
	       encoder_flush(copy->encoder, error);
}

gboolean stream_copy(struct stream_reader *reader, const struct filter *filter,
		     enum copy_purpose purpose, struct profile *profile, struct encoder *encoder,
		     GError **error)
{
	g_autoptr(builder) builder = builder_new(profile, filter, PROFILE_BRIEF);
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	g_autoptr(held_packets) held = held_packets_new();
	struct copy copy = { .options = { .filter = filter,
					  .keeps_target_and_notes = purpose == COPY_LAST_SECONDS,
					  .handler = write_packet,
					  .data = &copy },
			     .reader = reader,
			     .profile = profile,
			     .builder = builder,
			     .encoder = encoder,
			     .held = held,
			     .bytes = bytes };

	GError *failure = NULL;
	for (const Profd__V1__Packet *packet; !failure && !encoder_has_failed(encoder) &&
					      (packet = stream_reader_next(reader, &failure));)
		copy_packet(&copy, packet, &failure);
	/* After damage too: on standard output, what came before it is still of use. */
	end_segment(&copy, true, failure ? NULL : &failure);
	if (encoder_flush(encoder, failure ? NULL : &failure) && !failure) {
		builder_settle(builder);
		profile->was_cut |= stream_reader_was_cut(reader);
	}
	if (failure)
		g_propagate_error(error, failure);
	return !failure;
}
