/* Gathers the names of frames into the columns of a Names packet. One thread at a time. */
#pragma once

#include "proto/stream_writer.h"

/* Returns the stream's number for @text, and 0 for NULL. */
typedef uint32_t string_numberer(void *data, const char *text);

struct name_columns *name_columns_new(string_numberer *number, void *data);
void name_columns_free(struct name_columns *columns);

/* As stream_name_frame(). Returns whether the columns are now full enough for a packet. */
bool name_columns_add(struct name_columns *columns, uint32_t frame, enum name_source source,
		      const struct source_line *lines, size_t count);

/* False if they are empty. @names points into them, and is good until they change. */
bool name_columns_view(const struct name_columns *columns, Profd__V1__Names *names);
void name_columns_empty(struct name_columns *columns);
