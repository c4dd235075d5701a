/* Compresses and buffers bytes on their way to a destination. The first failure sticks: later
 * writes do nothing, and the next flush reports it. */
#pragma once

#include <stdint.h>

#include "analysis/output/destination.h"

enum compression { COMPRESSION_NONE, COMPRESSION_ZSTD, COMPRESSION_GZIP };

typedef struct encoder encoder;

/* Borrows @destination. */
struct encoder *encoder_new(struct destination *destination, enum compression compression);
void encoder_free(struct encoder *encoder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(encoder, encoder_free)

void encoder_write(struct encoder *encoder, const void *data, size_t size);
/* Trades size for speed from here on. A change costs the compressor its history. */
void encoder_hurry(struct encoder *encoder, bool is_hurried);
bool encoder_has_failed(const struct encoder *encoder);
/* The bytes that have reached the destination. */
uint64_t encoder_size(const struct encoder *encoder);

/* Makes all so far readable at the destination, and keeps the compressor's history. */
gboolean encoder_flush(struct encoder *encoder, GError **error);
/* Ends the compressed data and closes the destination. */
gboolean encoder_finish(struct encoder *encoder, GError **error);
