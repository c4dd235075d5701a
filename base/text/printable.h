/* Makes a target's text safe to show. */
#pragma once

#include <glib.h>

/* Appends @text as one line of valid UTF-8 that moves no cursor and reorders nothing around it.
 * What would is spelt out, as in "\n", "\x1b" and "\u202e". */
void printable_append(GString *to, const char *text);

/* The same, as a new string. */
char *printable_new(const char *text);

/* The columns that a terminal gives to @printable. */
size_t printable_width(const char *printable);

/* The bytes at the start of @printable that fill at most @room columns. Takes theirs from @room. */
size_t printable_fit(const char *printable, size_t *room);
