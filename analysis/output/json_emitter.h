/* Writes JSON piece by piece. A json-c tree would take some 100 bytes for each of the millions of
 * numbers in a timeline. A @key is plain ASCII, or NULL for an element of an array. */
#pragma once

#include "analysis/output/encoder.h"

typedef struct json_emitter {
	GString *text;
	/* Takes the text as it grows; or NULL to keep it all. */
	struct encoder *encoder;
	bool needs_comma;
} json_emitter;

struct json_emitter json_emitter_start(struct encoder *encoder);
/* Hands the rest to the encoder. */
void json_emitter_finish(struct json_emitter *json);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(json_emitter, json_emitter_finish)

/* @bracket is one of "{[" to open, and one of "}]" to close. */
void emit_open(struct json_emitter *json, const char *key, char bracket);
void emit_close(struct json_emitter *json, char bracket);

/* @literal is JSON already. */
void emit_literal(struct json_emitter *json, const char *key, const char *literal);
/* @text is valid UTF-8. */
void emit_text(struct json_emitter *json, const char *key, const char *text);
/* @value is finite. */
void emit_real(struct json_emitter *json, const char *key, double value);
/* @value over 10 to the power of @decimals, exactly. */
void emit_decimal(struct json_emitter *json, const char *key, int64_t value, int decimals);

static inline void emit_integer(struct json_emitter *json, const char *key, int64_t value)
{
	emit_decimal(json, key, value, 0);
}

static inline void emit_boolean(struct json_emitter *json, const char *key, bool value)
{
	emit_literal(json, key, value ? "true" : "false");
}

/* An array with an element for each @index from @first up to @end, which @emit writes. */
#define EMIT_EACH(json, key, index, first, end, emit)                    \
	do {                                                             \
		emit_open(json, key, '[');                               \
		for (size_t index = (first); (index) < (end); (index)++) \
			emit;                                            \
		emit_close(json, ']');                                   \
	} while (0)

#define EMIT_INTEGERS(json, key, index, first, end, value) \
	EMIT_EACH(json, key, index, first, end, emit_integer(json, NULL, value))
