/* Commas, keys and numbers. json-c does the quoting. */
#include "analysis/output/json_emitter.h"

#include <json.h>

#define FLUSH_SIZE (32u << 10)

struct json_emitter json_emitter_start(struct encoder *encoder)
{
	return (struct json_emitter){ .text = g_string_new(NULL), .encoder = encoder };
}

void json_emitter_finish(struct json_emitter *json)
{
	if (json->encoder)
		encoder_write(json->encoder, json->text->str, json->text->len);
	g_string_free(json->text, TRUE);
}

static void begin_value(struct json_emitter *json, const char *key)
{
	if (json->encoder && json->text->len >= FLUSH_SIZE) {
		encoder_write(json->encoder, json->text->str, json->text->len);
		g_string_truncate(json->text, 0);
	}
	if (json->needs_comma)
		g_string_append_c(json->text, ',');
	json->needs_comma = true;
	if (!key)
		return;
	g_string_append_c(json->text, '"');
	g_string_append(json->text, key);
	g_string_append(json->text, "\":");
}

void emit_open(struct json_emitter *json, const char *key, char bracket)
{
	begin_value(json, key);
	g_string_append_c(json->text, bracket);
	json->needs_comma = false;
}

void emit_close(struct json_emitter *json, char bracket)
{
	g_string_append_c(json->text, bracket);
	json->needs_comma = true;
}

void emit_literal(struct json_emitter *json, const char *key, const char *literal)
{
	begin_value(json, key);
	g_string_append(json->text, literal);
}

void emit_text(struct json_emitter *json, const char *key, const char *text)
{
	json_object *string = json_object_new_string(text);
	emit_literal(json, key,
		     json_object_to_json_string_ext(string, JSON_C_TO_STRING_NOSLASHESCAPE));
	json_object_put(string);
}

void emit_real(struct json_emitter *json, const char *key, double value)
{
	char text[G_ASCII_DTOSTR_BUF_SIZE];
	emit_literal(json, key, g_ascii_dtostr(text, sizeof(text), value));
}

void emit_decimal(struct json_emitter *json, const char *key, int64_t value, int decimals)
{
	char text[48], *end = text + sizeof(text), *start = end;
	uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
	for (int place = 0; rest || place <= decimals; place++, rest /= 10) {
		if (place && place == decimals)
			*--start = '.';
		*--start = (char)('0' + rest % 10);
	}
	if (value < 0)
		*--start = '-';
	begin_value(json, key);
	g_string_append_len(json->text, start, end - start);
}
