/* Reads a stream packet by packet, raw or in zstd frames, from a file or a live pipe.
 * It checks the framing and the headers; what other packets say is for the caller to check. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "proto/profd.pb-c.h"

#define CURE_FOR_WRONG_FILE "Name a .profd recording, a pprof profile or a file of folded stacks."

typedef struct stream_reader stream_reader;

/* @path is "-" for standard input. */
struct stream_reader *stream_reader_open(const char *path, GError **error);

/* Makes a stream of an input that is none, of which @head has been read from @fd. Returns the
 * descriptor of a file that holds the stream, or -1. */
typedef int stream_converter(const char *name, int fd, const uint8_t *head, size_t head_size,
			     void *data, GError **error);
struct stream_reader *stream_reader_open_any(const char *path, stream_converter *convert,
					     void *data, GError **error);

void stream_reader_free(struct stream_reader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(stream_reader, stream_reader_free)

/* The path, or "standard input". */
const char *stream_reader_name(const struct stream_reader *reader);

/* The next packet, which lives until the next call; the first is a header. Waits for a pipe.
 * NULL at the end, and with @error set on a failure. */
const Profd__V1__Packet *stream_reader_next(struct stream_reader *reader, GError **error);

/* For a second reading. The first, before any packet is read, moves all that a pipe has to a
 * temporary file. The second goes back to the start. */
gboolean stream_reader_allow_rewind(struct stream_reader *reader, GError **error);
gboolean stream_reader_rewind(struct stream_reader *reader, GError **error);

/* Sees each packet before the reader's caller does, and then NULL for the end. */
typedef void packet_watcher(struct stream_reader *reader, const Profd__V1__Packet *next,
			    void *data);
void stream_reader_watch(struct stream_reader *reader, packet_watcher *watcher, void *data);
/* For a watcher: puts a copy of @packet before the one that it sees. */
void stream_reader_insert(struct stream_reader *reader, const Profd__V1__Packet *packet);

/* At the end: whether a recording lacked its last packet, or the input stopped inside one. */
bool stream_reader_was_cut(const struct stream_reader *reader);

/* Sets @error to say that the stream is damaged at the packet last read, in the way of @fault. */
void stream_reader_blame(const struct stream_reader *reader, const char *fault, GError **error);
