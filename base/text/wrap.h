/* Breaks sentences at a terminal's edge. A pipe or a file gets them whole. */
#pragma once

#include <glib.h>
#include <stdio.h>

/* The columns of the terminal that @to is; otherwise SIZE_MAX. */
size_t terminal_width(FILE *to);

/* Prints @lead as it is, then the text, made printable, and a newline. Lines after the first, be
 * they the text's own or broken here, are indented by @indent. */
void wrap_print(FILE *to, const char *lead, size_t indent, const char *format, ...)
	G_GNUC_PRINTF(4, 5);

/* A remark under a table. */
#define hint_print(to, ...) wrap_print(to, "  ", 2, __VA_ARGS__)

/* A line of a report's heading, such as "Target    ./server". */
#define FIELD_WIDTH 10
void field_print(FILE *to, const char *name, const char *format, ...) G_GNUC_PRINTF(3, 4);
