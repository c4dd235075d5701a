/* Puts the page together. A target's text gets into it only as base64, so none can be markup. */
#include "analysis/viewer/page.h"

#include <libdeflate.h>
#include <string.h>

#include "analysis/profile/redaction.h"
#include "analysis/viewer/page_data.h"
#include "analysis/viewer/page_parts.h"
#include "base/text/fatal.h"

#define GZIP_LEVEL 3
#define SHA256_SIZE 32

static void write_text(struct encoder *encoder, const char *text)
{
	encoder_write(encoder, text, strlen(text));
}

static void write_base64(struct encoder *encoder, const void *data, size_t size)
{
	g_autofree char *text = g_base64_encode(data, size);
	write_text(encoder, text);
}

static void write_script_source(struct encoder *encoder, const char *script)
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	uint8_t digest[SHA256_SIZE];
	g_checksum_update(checksum, (const guchar *)script, -1);
	g_checksum_get_digest(checksum, digest, &(gsize){ sizeof(digest) });
	write_text(encoder, " 'sha256-");
	write_base64(encoder, digest, sizeof(digest));
	write_text(encoder, "'");
}

/* The policy lets nothing run but the page's own scripts, and nothing leave the page. */
static void write_head(struct encoder *encoder)
{
	write_text(encoder,
		   "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
		   "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		   "connect-src data:; img-src data:; style-src 'unsafe-inline'; script-src");
	write_script_source(encoder, page_first_script);
	write_script_source(encoder, page_script);
	write_text(encoder, "\">\n<script>");
	write_text(encoder, page_first_script);
	write_text(encoder, "</script>\n<style>\n");
	write_text(encoder, page_style);
	write_text(encoder, "</style>\n");
	write_text(encoder, page_body);
}

static void write_data(struct encoder *encoder, const char *id, const GString *json)
{
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(GZIP_LEVEL);
	if (!compressor)
		exit_for_lack_of_memory();
	size_t room = libdeflate_gzip_compress_bound(compressor, json->len);
	g_autofree void *packed = g_malloc(room);
	size_t size = libdeflate_gzip_compress(compressor, json->str, json->len, packed, room);
	libdeflate_free_compressor(compressor);

	g_autofree char *tag = g_strdup_printf("<script type=\"text/plain\" id=\"%s\">", id);
	write_text(encoder, tag);
	write_base64(encoder, packed, size);
	write_text(encoder, "</script>\n");
}

static void write_page(struct encoder *encoder, const GString *sums, const GString *times)
{
	write_head(encoder);
	write_data(encoder, "sums", sums);
	if (times)
		write_data(encoder, "times", times);
	write_text(encoder, "<script type=\"module\">");
	write_text(encoder, page_script);
	write_text(encoder, "</script>\n</html>\n");
}

void page_write(const struct profile *profile, struct encoder *encoder)
{
	g_auto(json_emitter) sums = json_emitter_start(NULL);
	g_auto(json_emitter) times = json_emitter_start(NULL);
	page_data_of_profile(profile, &sums, &times);
	write_page(encoder, sums.text, profile->foreign ? NULL : times.text);
}

void page_write_comparison(const struct comparison *comparison, bool includes_arguments,
			   const char *lengths, struct encoder *encoder)
{
	g_autoptr(redaction) before =
		redaction_new(comparison->sides[BEFORE].profile, includes_arguments);
	g_autoptr(redaction) after =
		redaction_new(comparison->sides[AFTER].profile, includes_arguments);
	struct comparison shown = *comparison;
	shown.sides[BEFORE].profile = redaction_profile(before);
	shown.sides[AFTER].profile = redaction_profile(after);
	g_auto(json_emitter) sums = json_emitter_start(NULL);
	page_data_of_comparison(&shown, lengths, &sums);
	write_page(encoder, sums.text, NULL);
}
