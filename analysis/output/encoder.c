/* One buffer, filled by zstd, zlib or a plain copy. */
#include "analysis/output/encoder.h"

#include <string.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/text/fatal.h"

#define BUFFER_SIZE (64u << 10)
/* The lowest level that finds a whole batch again in the last second's; with smaller tables than
 * its own, which would take 3 MiB. */
#define ZSTD_LEVEL 5
#define ZSTD_TABLE_BITS 17
/* 1 MiB holds the last second's batches of some 40,000 sleeping threads, so the next second's
 * cost next to nothing. */
#define ZSTD_WINDOW_BITS 20
/* Five times as fast on events. Their times are noise, in which a search finds only short matches.
 */
#define HURRIED_ZSTD_LEVEL 1
#define HURRIED_ZSTD_TABLE_BITS 7
#define HURRIED_ZSTD_SHORTEST_MATCH 7
/* zlib's greatest window, and its flag for a gzip wrapper. */
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define GZIP_LEVEL 4
#define GZIP_MEMORY_LEVEL 8

enum step { STEP_CONTINUE, STEP_FLUSH, STEP_END };

struct encoder {
	struct destination *destination;
	ZSTD_CCtx *zstd;
	z_stream *gzip;
	GError *failure;
	bool is_hurried;
	uint64_t size;
	size_t used;
	uint8_t buffer[BUFFER_SIZE];
};

static void tune_zstd(ZSTD_CCtx *zstd, bool is_hurried)
{
	int table_bits = is_hurried ? HURRIED_ZSTD_TABLE_BITS : ZSTD_TABLE_BITS;
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel,
			       is_hurried ? HURRIED_ZSTD_LEVEL : ZSTD_LEVEL);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_minMatch, is_hurried ? HURRIED_ZSTD_SHORTEST_MATCH : 0);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_windowLog, ZSTD_WINDOW_BITS);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_hashLog, table_bits);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_chainLog, table_bits);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
}

struct encoder *encoder_new(struct destination *destination, enum compression compression)
{
	struct encoder *encoder = g_new0(struct encoder, 1);
	encoder->destination = destination;
	if (compression == COMPRESSION_ZSTD) {
		encoder->zstd = ZSTD_createCCtx();
		if (!encoder->zstd)
			exit_for_lack_of_memory();
		tune_zstd(encoder->zstd, false);
	} else if (compression == COMPRESSION_GZIP) {
		encoder->gzip = g_new0(z_stream, 1);
		if (deflateInit2(encoder->gzip, GZIP_LEVEL, Z_DEFLATED, GZIP_WINDOW_BITS,
				 GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
			exit_for_lack_of_memory();
	}
	return encoder;
}

void encoder_free(struct encoder *encoder)
{
	ZSTD_freeCCtx(encoder->zstd);
	if (encoder->gzip)
		deflateEnd(encoder->gzip);
	g_free(encoder->gzip);
	g_clear_error(&encoder->failure);
	g_free(encoder);
}

/* Each of these three moves bytes from @in to @out, and is true when it has more to give. */
static bool run_zstd(ZSTD_CCtx *zstd, ZSTD_inBuffer *in, ZSTD_outBuffer *out, enum step step)
{
	static const ZSTD_EndDirective directives[] = { ZSTD_e_continue, ZSTD_e_flush, ZSTD_e_end };
	size_t left = ZSTD_compressStream2(zstd, out, in, directives[step]);
	if (ZSTD_getErrorCode(left) == ZSTD_error_memory_allocation)
		exit_for_lack_of_memory();
	if (ZSTD_isError(left))
		g_error("zstd failed: %s", ZSTD_getErrorName(left));
	return in->pos < in->size || (step != STEP_CONTINUE && left > 0);
}

static bool run_gzip(z_stream *gzip, ZSTD_inBuffer *in, ZSTD_outBuffer *out, enum step step)
{
	static const int flushes[] = { Z_NO_FLUSH, Z_SYNC_FLUSH, Z_FINISH };
	gzip->next_in = (const uint8_t *)in->src + in->pos;
	gzip->avail_in = in->size - in->pos;
	gzip->next_out = (uint8_t *)out->dst + out->pos;
	gzip->avail_out = out->size - out->pos;
	deflate(gzip, flushes[step]);
	in->pos = in->size - gzip->avail_in;
	out->pos = out->size - gzip->avail_out;
	return gzip->avail_out == 0;
}

static bool run_copy(ZSTD_inBuffer *in, ZSTD_outBuffer *out)
{
	size_t size = MIN(in->size - in->pos, out->size - out->pos);
	memcpy((uint8_t *)out->dst + out->pos, (const uint8_t *)in->src + in->pos, size);
	in->pos += size;
	out->pos += size;
	return in->pos < in->size;
}

static void encode(struct encoder *encoder, const void *data, size_t size, enum step step)
{
	ZSTD_inBuffer in = { size ? data : "", size, 0 };
	for (bool has_more = true; has_more && !encoder->failure;) {
		ZSTD_outBuffer out = { encoder->buffer, BUFFER_SIZE, encoder->used };
		has_more = encoder->zstd   ? run_zstd(encoder->zstd, &in, &out, step)
			   : encoder->gzip ? run_gzip(encoder->gzip, &in, &out, step)
					   : run_copy(&in, &out);
		encoder->used = out.pos;
		if (out.pos < BUFFER_SIZE && step == STEP_CONTINUE)
			continue;
		if (destination_write(encoder->destination, encoder->buffer, out.pos,
				      &encoder->failure))
			encoder->size += out.pos;
		encoder->used = 0;
	}
}

void encoder_write(struct encoder *encoder, const void *data, size_t size)
{
	encode(encoder, data, size, STEP_CONTINUE);
}

void encoder_hurry(struct encoder *encoder, bool is_hurried)
{
	if (!encoder->zstd || encoder->is_hurried == is_hurried)
		return;
	/* zstd takes new settings only between frames. */
	encode(encoder, NULL, 0, STEP_END);
	tune_zstd(encoder->zstd, encoder->is_hurried = is_hurried);
}

bool encoder_has_failed(const struct encoder *encoder)
{
	return encoder->failure;
}

uint64_t encoder_size(const struct encoder *encoder)
{
	return encoder->size;
}

static gboolean push(struct encoder *encoder, enum step step, GError **error)
{
	encode(encoder, NULL, 0, step);
	if (encoder->failure)
		g_propagate_error(error, g_error_copy(encoder->failure));
	return !encoder->failure;
}

gboolean encoder_flush(struct encoder *encoder, GError **error)
{
	return push(encoder, STEP_FLUSH, error);
}

gboolean encoder_finish(struct encoder *encoder, GError **error)
{
	return push(encoder, STEP_END, error) && destination_close(encoder->destination, error);
}
