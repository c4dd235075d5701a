/* Each packet is packed behind its size. The file holds the older ones. */
#include "analysis/profile/held_packets.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text/fatal.h"

#define MOST_IN_MEMORY (32u << 20)

struct held_packets {
	GByteArray *bytes;
	/* NULL until it is needed. */
	FILE *file;
};

struct held_packets *held_packets_new(void)
{
	struct held_packets *held = g_new(struct held_packets, 1);
	*held = (struct held_packets){ .bytes = g_byte_array_new() };
	return held;
}

void held_packets_free(struct held_packets *held)
{
	g_clear_pointer(&held->file, fclose);
	g_byte_array_unref(held->bytes);
	g_free(held);
}

static gboolean fail(GError **error)
{
	g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno),
		    "cannot use a temporary file in %s: %s.\n"
		    "Set TMPDIR to a folder with room for the uncompressed recording.",
		    g_get_tmp_dir(), g_strerror(errno));
	return FALSE;
}

static FILE *open_file(void)
{
	g_autofree char *path = g_build_filename(g_get_tmp_dir(), "profd-XXXXXX", NULL);
	int fd = g_mkstemp(path);
	if (fd < 0)
		return NULL;
	unlink(path);
	return fdopen(fd, "w+");
}

static gboolean spill(struct held_packets *held, GError **error)
{
	GByteArray *bytes = held->bytes;
	held->file = held->file ?: open_file();
	if (!held->file || fwrite(bytes->data, 1, bytes->len, held->file) != bytes->len ||
	    fflush(held->file) != 0)
		return fail(error);
	g_byte_array_set_size(bytes, 0);
	return TRUE;
}

gboolean held_packets_add(struct held_packets *held, const Profd__V1__Packet *packet,
			  GError **error)
{
	uint32_t size = profd__v1__packet__get_packed_size(packet);
	g_byte_array_append(held->bytes, (const void *)&size, sizeof(size));
	g_byte_array_set_size(held->bytes, held->bytes->len + size);
	profd__v1__packet__pack(packet, held->bytes->data + held->bytes->len - size);
	return held->bytes->len < MOST_IN_MEMORY || spill(held, error);
}

static gboolean replay(FILE *file, packet_handler *handler, void *data, GError **error)
{
	if (fseek(file, 0, SEEK_SET) != 0)
		return fail(error);
	for (uint32_t size; fread(&size, sizeof(size), 1, file) == 1;) {
		g_autofree uint8_t *bytes = g_malloc(size + 1);
		if (fread(bytes, 1, size, file) != size)
			return fail(error);
		Profd__V1__Packet *packet = profd__v1__packet__unpack(NULL, size, bytes);
		if (!packet)
			exit_for_lack_of_memory();
		handler(packet, data);
		profd__v1__packet__free_unpacked(packet, NULL);
	}
	return !ferror(file) || fail(error);
}

gboolean held_packets_release(struct held_packets *held, packet_handler *handler, void *data,
			      GError **error)
{
	if (!held->file && !held->bytes->len)
		return TRUE;
	gboolean is_ready = !held->file || spill(held, error);
	FILE *file =
		g_steal_pointer(&held->file) ?: fmemopen(held->bytes->data, held->bytes->len, "r");
	if (!file)
		exit_for_lack_of_memory();
	gboolean is_done = is_ready && replay(file, handler, data, error);
	fclose(file);
	g_byte_array_set_size(held->bytes, 0);
	return is_done;
}
