/* A C++ name is told by its start and its method, and a source line by its end. */
#include "base/text/shorten.h"

#include <string.h>

#include "base/text/printable.h"

#define ELLIPSIS "..."
#define ELLIPSIS_WIDTH (sizeof(ELLIPSIS) - 1)
/* Below this, two ellipses would leave too little. */
#define LEAST_ROOM 16

/* The last "::" outside all brackets, or NULL. The arrow in "a < b" is no bracket. */
static const char *find_method(const char *name)
{
	const char *method = NULL;
	size_t depth = 0;
	for (const char *at = name; *at; at++) {
		if (strchr("<([{", *at) && at[1] != ' ')
			depth++;
		else if (strchr(">)]}", *at))
			depth -= depth > 0;
		else if (!depth && at[0] == ':' && at[1] == ':')
			method = at;
	}
	return method;
}

static void append_start(GString *line, const char *text, size_t room)
{
	g_string_append_len(line, text, (gssize)printable_fit(text, &room));
}

/* The end of @text, which is @width wide, that fits @room. */
static const char *find_end(const char *text, size_t width, size_t room)
{
	size_t before = width - room;
	const char *end = text + printable_fit(text, &before);
	/* A wide character across the start does not fit. */
	return before ? g_utf8_next_char(end) : end;
}

void shorten_append(GString *line, const char *printable, size_t room)
{
	size_t width = printable_width(printable);
	if (width <= room || room < LEAST_ROOM) {
		append_start(line, printable, room);
		return;
	}
	size_t kept = room - ELLIPSIS_WIDTH, third = kept / 3;
	const char *method = find_method(printable);
	size_t method_width = method ? printable_width(method) : 0;
	/* A method that starts within the first third is in sight as it is. */
	size_t tail =
		width - method_width > third ? CLAMP(method_width, third, kept - third) : third;
	append_start(line, printable, kept - tail);
	g_string_append(line, ELLIPSIS);
	if (tail == third || method_width == tail) {
		g_string_append(line, find_end(printable, width, tail));
		return;
	}
	/* The end tells namesakes apart, as in "(a.c)" and "#2". */
	size_t end = tail / 4;
	append_start(line, method, tail - end - ELLIPSIS_WIDTH);
	g_string_append_printf(line, ELLIPSIS "%s", find_end(printable, width, end));
}
