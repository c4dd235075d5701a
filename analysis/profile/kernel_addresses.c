/* An address is sixteen digits that start with ff, with or without 0x. */
#include "analysis/profile/kernel_addresses.h"

#include <glib.h>
#include <string.h>

#define ADDRESS_DIGITS 16

char *without_kernel_addresses(const char *text)
{
	GString *kept = g_string_new(NULL);
	while (*text) {
		size_t prefix = g_str_has_prefix(text, "0x") ? strlen("0x") : 0;
		size_t digits = strspn(text + prefix, "0123456789abcdefABCDEF");
		size_t length = MAX(prefix + digits, 1);
		if (digits == ADDRESS_DIGITS && g_ascii_strncasecmp(text + prefix, "ff", 2) == 0)
			g_string_append(kept, "[kernel]");
		else
			g_string_append_len(kept, text, (gssize)length);
		text += length;
	}
	return g_string_free(kept, FALSE);
}
