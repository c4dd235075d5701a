/* Fits a long name or text into a terminal's columns. All texts are printable (printable.h). */
#pragma once

#include <glib.h>

/* Appends @text, without its middle if it is wider than @room. */
void shorten_text_append(GString *line, const char *text, size_t room);

/* Appends a function's @name. If it is wider than @room it loses, as in the flame graph, first its
 * lists of arguments, then its scopes, and its own name last. An indent and an arrow before it
 * stay, as in "  < main". */
void shorten_append(GString *line, const char *name, size_t room);

/* The room in which shorten_append() keeps the function's own name whole. */
size_t shorten_least_room(const char *name);

/* Shortens the @count names of a column, and returns them as new strings. Where two would read the
 * same, each keeps the word at which they part: "std::map<...Order...>::find". */
GStrv shorten_all(const char *const *names, size_t count, size_t room);
