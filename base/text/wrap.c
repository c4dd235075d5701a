/* Breaks lines at spaces, and a word only if it is wider than a line. */
#include "base/text/wrap.h"

#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/text/printable.h"

/* Holds any character, so each line takes some of the text. */
#define LEAST_ROOM 8

size_t terminal_width(FILE *to)
{
	struct winsize size;
	return ioctl(fileno(to), TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : SIZE_MAX;
}

/* The bytes of @text that go on a line with @room columns left. */
static size_t find_break(const char *text, size_t room)
{
	size_t length = printable_fit(text, &room);
	const char *space = text[length] ? memrchr(text, ' ', length + 1) : NULL;
	return space && space > text ? (size_t)(space - text) : length;
}

static void print_lines(FILE *to, const char *lead, size_t indent, const char *text)
{
	size_t width = terminal_width(to);
	const char *newline = strrchr(lead, '\n');
	size_t used = printable_width(newline ? newline + 1 : lead);
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
	g_autoptr(GString) all = g_string_new(lead);
	for (char **line = lines; *line; line++) {
		g_autofree char *printable = printable_new(*line);
		const char *rest = printable;
		do {
			if (line > lines || rest > printable) {
				g_string_append_printf(all, "\n%*s", (int)indent, "");
				used = indent;
			}
			size_t length = find_break(rest, MAX(width, used + LEAST_ROOM) - used);
			g_string_append_len(all, rest, (gssize)length);
			rest += length + strspn(rest + length, " ");
		} while (*rest);
	}
	fprintf(to, "%s\n", all->str);
}

void wrap_print(FILE *to, const char *lead, size_t indent, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	print_lines(to, lead, indent, text);
}

void field_print(FILE *to, const char *name, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_autofree char *lead = g_strdup_printf("%-*s", FIELD_WIDTH, name);
	/* A newline in a target's text must not start what looks like a field. */
	g_autofree char *printable = printable_new(text);
	print_lines(to, lead, FIELD_WIDTH, printable);
}
