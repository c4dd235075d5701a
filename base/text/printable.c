/* Spells out control characters and invalid bytes. */
#include "base/text/printable.h"

#include <stdbool.h>
#include <stdint.h>

static bool disturbs_layout(gunichar character)
{
	GUnicodeType type = g_unichar_type(character);
	return type == G_UNICODE_CONTROL || type == G_UNICODE_FORMAT ||
	       type == G_UNICODE_LINE_SEPARATOR || type == G_UNICODE_PARAGRAPH_SEPARATOR;
}

void printable_append(GString *to, const char *text)
{
	while (*text) {
		if (g_ascii_isprint(*text)) {
			g_string_append_c(to, *text++);
			continue;
		}
		gunichar character = g_utf8_get_char_validated(text, -1);
		if (character == '\n' || character == '\t') {
			g_string_append(to, *text++ == '\n' ? "\\n" : "\\t");
		} else if (character < 0x80 || !g_unichar_validate(character)) {
			g_string_append_printf(to, "\\x%02x", (guchar)*text++);
		} else {
			if (disturbs_layout(character))
				g_string_append_printf(to, "\\u%04x", character);
			else
				g_string_append_unichar(to, character);
			text = g_utf8_next_char(text);
		}
	}
}

char *printable_new(const char *text)
{
	GString *printable = g_string_new(NULL);
	printable_append(printable, text);
	return g_string_free(printable, FALSE);
}

size_t printable_fit(const char *printable, size_t *room)
{
	const char *end = printable;
	for (; *end; end = g_utf8_next_char(end)) {
		gunichar character = g_utf8_get_char(end);
		size_t width =
			g_unichar_iszerowidth(character) ? 0 : 1 + g_unichar_iswide(character);
		if (width > *room)
			break;
		*room -= width;
	}
	return end - printable;
}

size_t printable_width(const char *printable)
{
	size_t room = SIZE_MAX;
	printable_fit(printable, &room);
	return SIZE_MAX - room;
}
