/* What the readers of other tools' formats share: the stream that they write, and its limits. */
#pragma once

#include "analysis/profile/foreign.h"
#include "proto/stream_reader.h"
#include "proto/stream_writer.h"

#define CURE_FOR_DAMAGE "Copy it again, or have its tool write it again."
#define CURE_FOR_SIZE "Make a smaller one, as of a shorter time or of fewer threads."

typedef struct conversion {
	/* Of the file, for messages. */
	const char *name;
	/* The sample type that was asked for, or NULL. */
	const char *wanted_type;
	/* The reader fills these three. */
	struct foreign_measure *measure;
	uint64_t start_unix_time, duration;
	struct stream_writer *stream;

	/* All packets but the header, which is known only at the end. */
	GByteArray *packets;
	struct amount total;
	/* A small file can use one long name very often, so the work on names has a limit. */
	uint64_t named_bytes;
} conversion;

struct conversion *conversion_new(const char *name, const char *wanted_type,
				  struct foreign_measure *measure);
void conversion_free(struct conversion *conversion);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(conversion, conversion_free)

/* Each of these fails past a limit. */
gboolean conversion_name_frame(struct conversion *conversion, uint32_t frame,
			       const struct source_line *lines, size_t count, GError **error);
/* @sample gives the thread, the stack and the labels; @depth is that stack's. */
gboolean conversion_add(struct conversion *conversion, struct stream_sample sample, size_t depth,
			struct amount amount, GError **error);
gboolean conversion_check_size(const struct conversion *conversion, GError **error);

/* Returns a descriptor from which the stream can be read, or -1. */
int conversion_finish(struct conversion *conversion, GError **error);

/* Copies the start of @text into a name of the measure. */
void measure_set_name(char name[FOREIGN_NAME_SIZE], const char *text);

/* The readers. They may change @bytes. */
gboolean folded_read(struct conversion *conversion, GByteArray *bytes, GError **error);
gboolean pprof_read(struct conversion *conversion, GByteArray *bytes, GError **error);
