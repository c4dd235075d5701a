/* Gathers the stream in memory, and refuses what its reader would, in words that fit the file. */
#include "analysis/import/conversion.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/descriptor.h"
#include "base/text/printable.h"
#include "base/text/values.h"
#include "proto/stream_format.h"

/* The page adds counts up exactly only as far as this. */
#define LARGEST_COUNT (UINT64_C(1) << 52)
#define MOST_NAMED_BYTES (UINT64_C(1) << 30)
/* What a line of a frame costs beside its texts. */
#define LINE_BYTES 32

static void keep_packet(const Profd__V1__Packet *packet, void *packets)
{
	stream_append_packet(packets, packet);
}

struct conversion *conversion_new(const char *name, const char *wanted_type,
				  struct foreign_measure *measure)
{
	struct conversion *conversion = g_new(struct conversion, 1);
	*conversion = (struct conversion){ .name = name,
					   .wanted_type = wanted_type,
					   .measure = measure,
					   .packets = g_byte_array_new() };
	conversion->stream = stream_writer_new(keep_packet, conversion->packets);
	return conversion;
}

void conversion_free(struct conversion *conversion)
{
	stream_writer_free(conversion->stream);
	g_byte_array_unref(conversion->packets);
	g_free(conversion);
}

static gboolean refuse(const struct conversion *conversion, const char *limit, GError **error)
{
	return file_fail(G_FILE_ERROR_INVAL, error, "%s passes the limit of %s.\n" CURE_FOR_SIZE,
			 conversion->name, limit);
}

gboolean conversion_check_size(const struct conversion *conversion, GError **error)
{
	return (conversion->named_bytes <= MOST_NAMED_BYTES &&
		stream_definitions_size(conversion->stream) <= STREAM_MAX_SEGMENT_TEXT) ||
	       refuse(conversion, "256 MiB for its distinct names, labels and call paths", error);
}

gboolean conversion_name_frame(struct conversion *conversion, uint32_t frame,
			       const struct source_line *lines, size_t count, GError **error)
{
	if (count > STREAM_MAX_INLINE_DEPTH)
		return refuse(conversion, "1,024 inlined functions in a frame", error);
	for (size_t i = 0; i < count; i++)
		conversion->named_bytes +=
			LINE_BYTES + strlen(lines[i].function) + strlen(lines[i].file ?: "");
	stream_name_frame(conversion->stream, frame, NAME_FROM_DEBUG_INFO, lines, count);
	return conversion_check_size(conversion, error);
}

gboolean conversion_add(struct conversion *conversion, struct stream_sample sample, size_t depth,
			struct amount amount, GError **error)
{
	if (depth > STREAM_MAX_STACK_DEPTH)
		return refuse(conversion, "131,072 frames in a stack", error);
	if (amount.samples > LARGEST_COUNT - conversion->total.samples)
		return refuse(conversion, "2^52 for the sum of its counts", error);
	if (amount.weight > PROFILE_MAX_SUM - conversion->total.weight)
		return refuse(conversion, "2^63 for the sum of its bytes or nanoseconds", error);
	amount_add(&conversion->total, amount);
	/* A sample of the stream has 32 bits for its count. */
	sample.cpu = -1;
	for (sample.weight = amount.weight; amount.samples || sample.weight; sample.weight = 0) {
		sample.count = MIN(amount.samples, UINT32_MAX);
		amount.samples -= sample.count;
		stream_add_sample(conversion->stream, &sample);
	}
	return conversion_check_size(conversion, error);
}

static GByteArray *pack_header(const struct conversion *conversion)
{
	g_autofree char *file = g_path_get_basename(conversion->name);
	g_autofree char *target = g_utf8_make_valid(file, -1);
	Profd__V1__Settings settings = PROFD__V1__SETTINGS__INIT;
	settings.mode = PROFD__V1__MODE__MODE_CPU;
	settings.target = target;
	Profd__V1__Header header = PROFD__V1__HEADER__INIT;
	header.magic = STREAM_MAGIC;
	header.version = STREAM_VERSION;
	header.start_unix_time = conversion->start_unix_time;
	header.settings = &settings;
	GByteArray *bytes = g_byte_array_new();
	stream_append_packet(bytes, STREAM_PACKET(HEADER, header, &header));
	return bytes;
}

static bool write_whole(int fd, const GByteArray *bytes)
{
	ssize_t written = 0;
	for (size_t done = 0; done < bytes->len && written >= 0; done += written)
		written = write(fd, bytes->data + done, bytes->len - done);
	return written >= 0;
}

int conversion_finish(struct conversion *conversion, GError **error)
{
	stream_end(conversion->stream, conversion->duration);
	g_autoptr(GByteArray) header = pack_header(conversion);
	auto_close int fd = memfd_create("profd-import", MFD_CLOEXEC);
	if (fd >= 0 && write_whole(fd, header) && write_whole(fd, conversion->packets) &&
	    lseek(fd, 0, SEEK_SET) == 0)
		return g_steal_fd(&fd);
	g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno),
		    "cannot keep %s in memory: %s.\nRaise `ulimit -f`, or free some memory.",
		    conversion->name, g_strerror(errno));
	return -1;
}

void measure_set_name(char name[FOREIGN_NAME_SIZE], const char *text)
{
	g_autofree char *start = g_strndup(text, FOREIGN_NAME_SIZE);
	g_autofree char *printable = printable_new(start);
	g_strlcpy(name, printable, FOREIGN_NAME_SIZE);
	const char *end;
	g_utf8_validate(name, -1, &end);
	name[end - name] = '\0';
}
