/* Lines up rows of untrusted text in columns. */
#pragma once

#include <glib.h>
#include <stdio.h>

typedef struct table table;

/* @headings are separated by '|'. Each may start with any of these marks:
 *   >  figures, which are aligned to the right and never cut
 *   !  text that is of no use when cut, such as a hash or the name of a file to open
 *   ?  a narrow terminal may leave the column out; the rightmost of these goes first
 *   *  functions, in a column before the last
 *   =  text that is no function's name, such as a command or a line of source
 *   ~  in the last column: sentences, which go on in further lines */
struct table *table_new(const char *headings);
void table_free(struct table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(table, table_free)

/* Fills the next cell, row by row. */
void table_add(struct table *table, const char *text);
void table_add_printf(struct table *table, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* On a terminal every row is fitted to the width, and the last column comes first in that: put the
 * function there. A pipe or a file gets all cells whole. */
void table_print(const struct table *table, FILE *to);

/* Under a title that says so if only @limit of @count rows are in it. Nothing for a count of 0. */
void table_print_section(const char *title, const struct table *table, guint count, guint limit,
			 FILE *to);
