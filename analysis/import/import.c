/* Reads and unpacks a file that is no stream, and hands it to the reader of its format. */
#include "analysis/import/import.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "analysis/import/conversion.h"
#include "base/text/fatal.h"
#include "base/text/values.h"

#define LARGEST_FILE (512u << 20)
#define CHUNK_SIZE (256u << 10)
/* So many bytes tell text from protobuf. */
#define HEAD_SIZE 4096
#define GZIP_ONLY (16 + MAX_WBITS)

struct request {
	const char *sample_type;
	struct foreign_measure *measure;
};

static bool starts_with(const GByteArray *bytes, const char *signature)
{
	return bytes->len >= strlen(signature) &&
	       memcmp(bytes->data, signature, strlen(signature)) == 0;
}

static gboolean refuse_size(const char *name, GError **error)
{
	return file_fail(G_FILE_ERROR_INVAL, error,
			 "%s is no profd recording, and passes the limit of 512 MiB for another "
			 "tool's profile, unpacked.\n" CURE_FOR_SIZE,
			 name);
}

static gboolean read_rest(const char *name, int fd, GByteArray *bytes, GError **error)
{
	struct stat status;
	if (fstat(fd, &status) == 0 && status.st_size > LARGEST_FILE)
		return refuse_size(name, error);
	for (ssize_t size = 1; size;) {
		guint start = bytes->len;
		if (start > LARGEST_FILE)
			return refuse_size(name, error);
		g_byte_array_set_size(bytes, start + CHUNK_SIZE);
		size = TEMP_FAILURE_RETRY(read(fd, bytes->data + start, CHUNK_SIZE));
		if (size < 0)
			return file_fail(g_file_error_from_errno(errno), error,
					 "cannot read %s: %s.\nCopy it again.", name,
					 g_strerror(errno));
		g_byte_array_set_size(bytes, start + size);
	}
	return TRUE;
}

static GByteArray *gunzip(const char *name, const GByteArray *packed, GError **error)
{
	z_stream zlib = { .next_in = packed->data, .avail_in = packed->len };
	if (inflateInit2(&zlib, GZIP_ONLY) != Z_OK)
		exit_for_lack_of_memory();
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	int status = Z_OK;
	while (status == Z_OK && bytes->len <= LARGEST_FILE) {
		guint start = bytes->len;
		zlib.next_out = g_byte_array_set_size(bytes, start + CHUNK_SIZE)->data + start;
		zlib.avail_out = CHUNK_SIZE;
		status = inflate(&zlib, Z_NO_FLUSH);
		g_byte_array_set_size(bytes, bytes->len - zlib.avail_out);
		/* As after `cat a.gz b.gz`. */
		if (status == Z_STREAM_END && zlib.avail_in)
			status = inflateReset(&zlib);
	}
	const char *fault = status == Z_BUF_ERROR ? "it is cut short" : zlib.msg ?: "it is unreadable";
	inflateEnd(&zlib);
	if (bytes->len > LARGEST_FILE)
		refuse_size(name, error);
	else if (status != Z_STREAM_END)
		g_set_error(
			error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
			"%s is damaged gzip data, such as a pprof profile: %s.\n" CURE_FOR_DAMAGE,
			name, fault);
	else
		return g_steal_pointer(&bytes);
	return NULL;
}

static bool is_text(const GByteArray *bytes)
{
	for (guint i = 0; i < MIN(bytes->len, HEAD_SIZE); i++)
		if (bytes->data[i] < '\t' || (bytes->data[i] > '\r' && bytes->data[i] < 0x1a))
			return false;
	return true;
}

static int convert(const char *name, int fd, const uint8_t *head, size_t head_size, void *data,
		   GError **error)
{
	const struct request *request = data;
	g_autoptr(GByteArray) file = g_byte_array_append(g_byte_array_new(), head, head_size);
	if (!read_rest(name, fd, file, error))
		return -1;
	g_autoptr(GByteArray) bytes =
		starts_with(file, "\x1f\x8b") ? gunzip(name, file, error) : g_byte_array_ref(file);
	if (!bytes)
		return -1;
	if (starts_with(bytes, "\xff\xfe") || starts_with(bytes, "\xfe\xff")) {
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
			    "%s is text in UTF-16.\nConvert it with `iconv -f UTF-16 -t UTF-8`.",
			    name);
		return -1;
	}
	g_autoptr(conversion) conversion =
		conversion_new(name, request->sample_type, request->measure);
	gboolean is_read = (is_text(bytes) ? folded_read : pprof_read)(conversion, bytes, error);
	return is_read ? conversion_finish(conversion, error) : -1;
}

struct stream_reader *import_open(const char *path, const char *sample_type,
				  struct foreign_measure *measure, GError **error)
{
	*measure = (struct foreign_measure){ 0 };
	return stream_reader_open_any(path, convert, &(struct request){ sample_type, measure },
				      error);
}
