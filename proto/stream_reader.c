/* Cuts untrusted bytes into packets, and says what a file is when it is no stream. */
#include "proto/stream_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#include "base/descriptor.h"
#include "proto/stream_format.h"

#define CHUNK_SIZE (128u << 10)
/* Enough for every signature and for a header's magic, and less than a recording's header. */
#define SIGNATURE_SIZE 16
#define ZSTD_SIGNATURE "\x28\xb5\x2f\xfd"
/* The first field of a header. */
#define MAGIC_FIELD "\x0a\x05" STREAM_MAGIC
#define MAX_LENGTH_BYTES 5

#define CURE_FOR_DAMAGE \
	"Copy it again, or save its start with `profd export FILE -f profd > start.profd`."

struct stream_reader {
	int fd;
	char *name;
	/* How many bytes told what the input is. They are in the chunk until the next read. */
	size_t first_size;
	off_t start_offset;
	/* NULL for a raw stream. */
	ZSTD_DCtx *zstd;
	ZSTD_inBuffer compressed;
	/* zstd filled the last buffer, and may have more without further input. */
	bool zstd_has_more;
	bool inside_zstd_frame;
	/* The stream's bytes, of which the first @used have become packets. */
	GByteArray *bytes;
	size_t used;
	Profd__V1__Packet *packet;
	packet_watcher *watcher;
	void *watcher_data;
	/* Inserted packets, and last the one that they stand before. */
	GQueue waiting;
	uint64_t packet_count;
	bool inside_recording, was_cut;
	uint8_t chunk[CHUNK_SIZE];
};

static const struct {
	const char *signature, *what, *cure;
} foreign_files[] = {
	{ "PERFILE2", "is a perf.data file",
	  "Fold it with `perf script report stackcollapse > perf.folded`, and name that file." },
	{ "\177ELF", "is a program, not a recording",
	  "Profile it with `profd record -- PROGRAM`, then name the .profd file." },
};

static bool fail_as(const struct stream_reader *reader, const char *what, const char *cure,
		    GError **error)
{
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL, "%s %s.\n%s", reader->name, what,
		    cure);
	return false;
}

static void fail_to_read(const char *name, int code, GError **error)
{
	const char *cure = CURE_FOR_WRONG_FILE;
	if (code == EACCES)
		cure = "Run as the user who owns it, or change its owner.";
	g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(code), "cannot read %s: %s.\n%s",
		    name, g_strerror(code), cure);
}

void stream_reader_blame(const struct stream_reader *reader, const char *fault, GError **error)
{
	if (!reader->packet_count) {
		fail_as(reader, "is not a profd recording", CURE_FOR_WRONG_FILE, error);
		return;
	}
	g_autofree char *what = g_strdup_printf("is damaged near packet %" PRIu64 ": %s",
						reader->packet_count, fault);
	fail_as(reader, what, CURE_FOR_DAMAGE, error);
}

/* The number of bytes read; 0 at the end or on a failure. */
static size_t read_chunk(struct stream_reader *reader, GError **error)
{
	ssize_t size = TEMP_FAILURE_RETRY(read(reader->fd, reader->chunk, CHUNK_SIZE));
	if (size < 0)
		fail_to_read(reader->name, errno, error);
	return MAX(size, 0);
}

static bool decompress_more(struct stream_reader *reader, GError **error)
{
	if (reader->compressed.pos == reader->compressed.size && !reader->zstd_has_more) {
		reader->compressed = (ZSTD_inBuffer){ reader->chunk, read_chunk(reader, error), 0 };
		if (!reader->compressed.size)
			return false;
	}
	guint start = reader->bytes->len;
	g_byte_array_set_size(reader->bytes, start + CHUNK_SIZE);
	ZSTD_outBuffer plain = { reader->bytes->data + start, CHUNK_SIZE, 0 };
	size_t status = ZSTD_decompressStream(reader->zstd, &plain, &reader->compressed);
	g_byte_array_set_size(reader->bytes, start + plain.pos);
	if (ZSTD_isError(status)) {
		g_autofree char *what =
			g_strdup_printf("is damaged: zstd says \"%s\"", ZSTD_getErrorName(status));
		return fail_as(reader, what, CURE_FOR_DAMAGE, error);
	}
	reader->inside_zstd_frame = status != 0;
	reader->zstd_has_more = reader->inside_zstd_frame && plain.pos == plain.size;
	return true;
}

/* Makes @size unused bytes available. False at the end or on a failure. */
static bool fill(struct stream_reader *reader, size_t size, GError **error)
{
	while (reader->bytes->len - reader->used < size) {
		if (reader->used)
			g_byte_array_remove_range(reader->bytes, 0, reader->used);
		reader->used = 0;
		if (reader->zstd) {
			if (!decompress_more(reader, error))
				return false;
			continue;
		}
		size_t got = read_chunk(reader, error);
		if (!got)
			return false;
		g_byte_array_append(reader->bytes, reader->chunk, got);
	}
	return true;
}

static bool starts_with(const struct stream_reader *reader, size_t size, const char *signature)
{
	size_t length = strlen(signature);
	return size >= length && memcmp(reader->chunk, signature, length) == 0;
}

/* Tells by the first bytes how to read on. */
static bool identify(struct stream_reader *reader, GError **error)
{
	size_t size = 0;
	for (ssize_t got = 1; got && size < SIGNATURE_SIZE; size += got) {
		got = TEMP_FAILURE_RETRY(read(reader->fd, reader->chunk + size, CHUNK_SIZE - size));
		if (got < 0) {
			fail_to_read(reader->name, errno, error);
			return false;
		}
	}
	reader->first_size = size;
	if (!size)
		return fail_as(reader, "is empty", "Record again, and see what the recording says.",
			       error);
	for (size_t i = 0; i < G_N_ELEMENTS(foreign_files); i++)
		if (starts_with(reader, size, foreign_files[i].signature))
			return fail_as(reader, foreign_files[i].what, foreign_files[i].cure, error);
	if (starts_with(reader, size, ZSTD_SIGNATURE)) {
		reader->zstd = ZSTD_createDCtx();
		reader->compressed = (ZSTD_inBuffer){ reader->chunk, size, 0 };
	} else {
		g_byte_array_append(reader->bytes, reader->chunk, size);
	}
	return true;
}

static bool is_stream(const struct stream_reader *reader)
{
	return reader->zstd || (reader->chunk[0] == STREAM_PACKET_TAG &&
				memmem(reader->chunk, MIN(reader->first_size, SIGNATURE_SIZE),
				       MAGIC_FIELD, strlen(MAGIC_FIELD)));
}

static bool read_converted(struct stream_reader *reader, stream_converter *convert, void *data,
			   GError **error)
{
	int fd = convert(reader->name, reader->fd, reader->chunk, reader->first_size, data, error);
	if (fd < 0)
		return false;
	close(reader->fd);
	reader->fd = fd;
	return stream_reader_rewind(reader, error);
}

struct stream_reader *stream_reader_open(const char *path, GError **error)
{
	return stream_reader_open_any(path, NULL, NULL, error);
}

struct stream_reader *stream_reader_open_any(const char *path, stream_converter *convert,
					     void *data, GError **error)
{
	bool is_standard_input = strcmp(path, "-") == 0;
	const char *name = is_standard_input ? "standard input" : path;
	int fd = is_standard_input ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
				   : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (fd < 0) {
		fail_to_read(name, errno, error);
		return NULL;
	}
	g_autoptr(stream_reader) reader = g_new0(struct stream_reader, 1);
	reader->fd = fd;
	reader->name = g_strdup(name);
	reader->bytes = g_byte_array_new();
	if (isatty(fd)) {
		fail_as(reader, "is a terminal", "Pipe a recording in, or name a file.", error);
		return NULL;
	}
	bool is_open = identify(reader, error) && (!convert || is_stream(reader) ||
						   read_converted(reader, convert, data, error));
	return is_open ? g_steal_pointer(&reader) : NULL;
}

void stream_reader_free(struct stream_reader *reader)
{
	g_clear_pointer(&reader->packet, message_free);
	g_queue_clear_full(&reader->waiting, message_free);
	ZSTD_freeDCtx(reader->zstd);
	g_byte_array_unref(reader->bytes);
	g_free(reader->name);
	close(reader->fd);
	g_free(reader);
}

static gboolean fail_to_keep(const struct stream_reader *reader, GError **error)
{
	g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno),
		    "cannot keep %s in a temporary file in %s: %s.\n"
		    "Set TMPDIR to a folder with room for it, or name a file.",
		    reader->name, g_get_tmp_dir(), g_strerror(errno));
	return FALSE;
}

static bool write_all(int file, const uint8_t *bytes, size_t size)
{
	for (ssize_t written; size; bytes += written, size -= written)
		if ((written = TEMP_FAILURE_RETRY(write(file, bytes, size))) < 0)
			return false;
	return true;
}

gboolean stream_reader_allow_rewind(struct stream_reader *reader, GError **error)
{
	reader->start_offset = lseek(reader->fd, 0, SEEK_CUR) - (off_t)reader->first_size;
	if (reader->start_offset >= 0)
		return TRUE;
	g_autofree char *path = g_build_filename(g_get_tmp_dir(), "profd-XXXXXX", NULL);
	auto_close int file = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
	if (file < 0)
		return fail_to_keep(reader, error);
	unlink(path);
	GError *failure = NULL;
	for (size_t size = reader->first_size; size; size = read_chunk(reader, &failure))
		if (!write_all(file, reader->chunk, size))
			return fail_to_keep(reader, error);
	if (failure) {
		g_propagate_error(error, failure);
		return FALSE;
	}
	dup3(file, reader->fd, O_CLOEXEC);
	reader->start_offset = 0;
	return stream_reader_rewind(reader, error);
}

gboolean stream_reader_rewind(struct stream_reader *reader, GError **error)
{
	lseek(reader->fd, reader->start_offset, SEEK_SET);
	ZSTD_freeDCtx(g_steal_pointer(&reader->zstd));
	g_byte_array_set_size(reader->bytes, 0);
	reader->used = reader->packet_count = 0;
	reader->zstd_has_more = reader->inside_zstd_frame = false;
	reader->inside_recording = reader->was_cut = false;
	return identify(reader, error);
}

const char *stream_reader_name(const struct stream_reader *reader)
{
	return reader->name;
}

/* Reads a packet's tag and length, and returns how many bytes they take; 0 if it cannot. */
static size_t read_prefix(struct stream_reader *reader, size_t *length, GError **error)
{
	if (!fill(reader, 1, error))
		return 0;
	if (reader->bytes->data[reader->used] != STREAM_PACKET_TAG) {
		stream_reader_blame(reader, "what follows is no packet", error);
		return 0;
	}
	*length = 0;
	for (size_t i = 0; i < MAX_LENGTH_BYTES; i++) {
		if (!fill(reader, i + 2, error))
			return 0;
		uint8_t byte = reader->bytes->data[reader->used + i + 1];
		*length |= (size_t)(byte & 0x7f) << (7 * i);
		if (*length > STREAM_MAX_PACKET_SIZE)
			break;
		if (byte < 0x80)
			return i + 2;
	}
	stream_reader_blame(reader, "a packet is larger than the limit of 4 MiB", error);
	return 0;
}

static bool check_header(struct stream_reader *reader, const Profd__V1__Header *header,
			 GError **error)
{
	if (strcmp(header->magic, STREAM_MAGIC) != 0 || !header->version) {
		stream_reader_blame(reader, "a header is not profd's", error);
		return false;
	}
	if (header->version > STREAM_VERSION) {
		g_autofree char *what = g_strdup_printf(
			"has stream version %u, and this profd reads up to version %u",
			header->version, STREAM_VERSION);
		return fail_as(reader, what, "Read it with a newer profd.", error);
	}
	reader->was_cut |= reader->inside_recording;
	reader->inside_recording = true;
	return true;
}

/* protobuf-c reports a lack of memory just as it does damage, so let GLib report it. */
static void *allocate(void *unused, size_t size)
{
	return g_malloc(MAX(size, 1));
}

static void release(void *unused, void *memory)
{
	g_free(memory);
}

static Profd__V1__Packet *unpack(const uint8_t *bytes, size_t size)
{
	return profd__v1__packet__unpack(&(ProtobufCAllocator){ allocate, release, NULL }, size,
					 bytes);
}

static bool read_packet(struct stream_reader *reader, GError **error)
{
	size_t length;
	size_t prefix = read_prefix(reader, &length, error);
	if (!prefix || !fill(reader, prefix + length, error))
		return false;
	reader->packet = unpack(reader->bytes->data + reader->used + prefix, length);
	reader->used += prefix + length;

	const Profd__V1__Packet *packet = reader->packet;
	if (packet && packet->kind_case == PROFD__V1__PACKET__KIND_HEADER)
		return check_header(reader, packet->header, error);
	if (!packet || !reader->packet_count) {
		stream_reader_blame(reader, "a packet does not parse", error);
		return false;
	}
	if (packet->kind_case == PROFD__V1__PACKET__KIND_END)
		reader->inside_recording = false;
	return true;
}

void stream_reader_watch(struct stream_reader *reader, packet_watcher *watcher, void *data)
{
	reader->watcher = watcher;
	reader->watcher_data = data;
}

void stream_reader_insert(struct stream_reader *reader, const Profd__V1__Packet *packet)
{
	g_autofree uint8_t *bytes = g_malloc(profd__v1__packet__get_packed_size(packet) + 1);
	size_t size = profd__v1__packet__pack(packet, bytes);
	g_queue_push_tail(&reader->waiting, unpack(bytes, size));
}

static const Profd__V1__Packet *pass_watcher(struct stream_reader *reader)
{
	if (!reader->watcher)
		return reader->packet;
	reader->watcher(reader, reader->packet, reader->watcher_data);
	g_queue_push_tail(&reader->waiting, reader->packet);
	return reader->packet = g_queue_pop_head(&reader->waiting);
}

const Profd__V1__Packet *stream_reader_next(struct stream_reader *reader, GError **error)
{
	g_clear_pointer(&reader->packet, message_free);
	if (reader->waiting.length)
		return reader->packet = g_queue_pop_head(&reader->waiting);
	GError *failure = NULL;
	if (read_packet(reader, &failure)) {
		reader->packet_count++;
		return pass_watcher(reader);
	}
	if (failure)
		g_propagate_error(error, failure);
	else if (!reader->packet_count)
		fail_as(reader, "is not a profd recording, or is cut off inside its header",
			CURE_FOR_WRONG_FILE, error);
	reader->was_cut |= reader->inside_recording || reader->inside_zstd_frame ||
			   reader->used < reader->bytes->len;
	return failure ? NULL : pass_watcher(reader);
}

bool stream_reader_was_cut(const struct stream_reader *reader)
{
	return reader->was_cut;
}
