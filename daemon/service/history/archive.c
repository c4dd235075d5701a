/* Compresses into a buffer, and appends that to the segment's file for as long as that works. */
#include "daemon/service/history/archive.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>
#include <zstd.h>

#include "base/descriptor.h"
#include "daemon/service/history/segment_folder.h"

#define MOST_UNWRITTEN_BYTES (4u << 20)
/* A segment takes about this part of the history at most, and that much is kept free for it. */
#define SEGMENTS_AT_LEAST 8
#define WINDOW_LOG 19

struct archive {
	int folder;
	const Profd__Worker__Keeping *keeping;
	ZSTD_CCtx *zstd;
	GByteArray *unwritten;
	/* The second is part of the first: a loss whose packet has not reached the disk. */
	uint64_t unwritten_samples, owed;
	int failure;

	/* Of the segment that is open. */
	struct segment_time segment;
	struct host_clock clock;
	uint64_t start_time, written;
	int file;
	bool is_open, has_its_name;
};

struct archive *archive_new(int folder, const Profd__Worker__Keeping *keeping)
{
	struct archive *archive = g_new(struct archive, 1);
	*archive = (struct archive){ .folder = folder,
				     .keeping = keeping,
				     .zstd = ZSTD_createCCtx(),
				     .unwritten = g_byte_array_new(),
				     .file = -1 };
	ZSTD_CCtx_setParameter(archive->zstd, ZSTD_c_windowLog, WINDOW_LOG);
	segment_folder_remove_leftovers(folder);
	return archive;
}

void archive_free(struct archive *archive)
{
	descriptor_close(&archive->file);
	ZSTD_freeCCtx(archive->zstd);
	g_byte_array_unref(archive->unwritten);
	g_free(archive);
}

static void compress(struct archive *archive, const uint8_t *data, size_t size,
		     ZSTD_EndDirective directive)
{
	ZSTD_inBuffer input = { data, size, 0 };
	size_t left;
	do {
		uint8_t block[16 << 10];
		ZSTD_outBuffer output = { block, sizeof(block), 0 };
		left = ZSTD_compressStream2(archive->zstd, &output, &input, directive);
		g_byte_array_append(archive->unwritten, block, output.pos);
	} while (!ZSTD_isError(left) &&
		 (input.pos < input.size || (left && directive != ZSTD_e_continue)));
}

static void add_own(struct archive *archive, const Profd__V1__Packet *packet)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	stream_append_packet(bytes, packet);
	compress(archive, bytes->data, bytes->len, ZSTD_e_continue);
}

/* A segment gets its name once it can be read, so whatever has a name opens. */
static bool try_to_write(struct archive *archive)
{
	if (archive->file < 0)
		archive->file = segment_folder_create(archive->folder, &archive->segment);
	if (archive->file < 0)
		return false;
	while (archive->unwritten->len) {
		ssize_t size =
			write(archive->file, archive->unwritten->data, archive->unwritten->len);
		if (size < 0)
			return false;
		g_byte_array_remove_range(archive->unwritten, 0, size);
		archive->written += size;
	}
	uint64_t name = archive->segment.name;
	archive->has_its_name = archive->has_its_name ||
				renameat(archive->folder, segment_folder_unfinished_name(name).text,
					 archive->folder, segment_folder_name(name).text) == 0;
	return archive->has_its_name;
}

static void flush(struct archive *archive, ZSTD_EndDirective directive)
{
	compress(archive, NULL, 0, directive);
	archive->failure = try_to_write(archive) ? 0 : errno;
	if (!archive->failure)
		archive->unwritten_samples = archive->owed = 0;
}

/* Returns the samples that never reached the disk. */
static uint64_t close_segment(struct archive *archive)
{
	flush(archive, ZSTD_e_end);
	descriptor_close(&archive->file);
	if (!archive->has_its_name)
		segment_folder_remove(archive->folder, &archive->segment);
	g_byte_array_set_size(archive->unwritten, 0);
	archive->is_open = archive->has_its_name = false;
	archive->written = 0;
	return archive->unwritten_samples;
}

static uint64_t next_segment(struct archive *archive, const Profd__V1__Header *header,
			     const GByteArray *bytes)
{
	struct host_clock clock = host_clock_read();
	uint64_t dropped = 0;
	if (archive->is_open) {
		Profd__V1__End end = PROFD__V1__END__INIT;
		end.time = header->start_time;
		add_own(archive, STREAM_PACKET(END, end, &end));
		dropped = close_segment(archive);
	}
	uint64_t limit = archive->keeping->size_limit;
	segment_folder_prune(archive->folder, limit - limit / SEGMENTS_AT_LEAST,
			     archive->keeping->age_limit);
	archive->is_open = true;
	archive->start_time = header->start_time;
	archive->clock = clock;
	archive->segment = (struct segment_time){
		.name = header->start_unix_time,
		.uptime = clock.uptime - (clock.monotonic - header->start_time),
	};
	compress(archive, bytes->data, bytes->len, ZSTD_e_continue);

	Profd__V1__Loss loss = PROFD__V1__LOSS__INIT;
	loss.time = header->start_time;
	loss.cause = "disk full";
	loss.count = dropped;
	if (dropped)
		add_own(archive, STREAM_PACKET(LOSS, loss, &loss));
	uint64_t newly_dropped = dropped - archive->owed;
	archive->owed = dropped;
	flush(archive, ZSTD_e_flush);
	return newly_dropped;
}

uint64_t archive_add(struct archive *archive, const Profd__V1__Packet *packet,
		     const GByteArray *bytes, uint64_t samples)
{
	if (packet->kind_case == PROFD__V1__PACKET__KIND_HEADER)
		return next_segment(archive, packet->header, bytes);
	compress(archive, bytes->data, bytes->len, ZSTD_e_continue);
	archive->unwritten_samples += samples;
	if (packet->kind_case == PROFD__V1__PACKET__KIND_END) {
		uint64_t dropped = close_segment(archive);
		return dropped - archive->owed;
	}
	if (packet->kind_case == PROFD__V1__PACKET__KIND_WATERMARK)
		flush(archive, ZSTD_e_flush);
	return 0;
}

bool archive_wants_header(const struct archive *archive)
{
	/* A segment's samples are dated by how the clocks stood at its start. */
	struct host_clock clock = host_clock_read();
	if (archive->is_open && host_clock_was_suspended(archive->clock, clock))
		return true;
	if (archive->failure)
		return archive->unwritten->len > MOST_UNWRITTEN_BYTES;
	const Profd__Worker__Keeping *keeping = archive->keeping;
	return host_clock_was_stepped(archive->clock, clock) ||
	       clock.monotonic - archive->start_time >= keeping->segment_length ||
	       archive->written > keeping->size_limit / SEGMENTS_AT_LEAST / 2;
}

int archive_failure(const struct archive *archive)
{
	return archive->failure;
}
