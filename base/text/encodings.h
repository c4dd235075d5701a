/* How bytes are spelt in texts that profd reads. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <string.h>

/* @text without the mark that some editors put before UTF-8. */
static inline char *skip_byte_order_mark(const char *text)
{
	static const char mark[] = "\xef\xbb\xbf";
	return (char *)text + (strncmp(text, mark, strlen(mark)) == 0 ? strlen(mark) : 0);
}

/* Returns how many bytes @text spells; 0 if it is not all hexadecimal, or they exceed @room. */
static inline size_t parse_hexadecimal(const char *text, uint8_t *bytes, size_t room)
{
	size_t size = strspn(text, G_CSET_DIGITS "abcdefABCDEF") / 2;
	if (size > room || text[2 * size])
		return 0;
	for (size_t i = 0; i < size; i++)
		bytes[i] = (uint8_t)(g_ascii_xdigit_value(text[2 * i]) * 16 +
				     g_ascii_xdigit_value(text[2 * i + 1]));
	return size;
}
