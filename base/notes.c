/* Formats a note. */
#include "base/notes.h"

void notes_add(struct notes *notes, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	notes->take(notes, text);
}
