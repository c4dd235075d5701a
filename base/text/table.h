/* Lines up rows of untrusted text in columns. */
#pragma once

#include <glib.h>
#include <stdio.h>

typedef struct table table;

/* @headings are separated by '|'. One that starts with '>' is aligned to the right. */
struct table *table_new(const char *headings);
void table_free(struct table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(table, table_free)

/* Fills the next cell, row by row. */
void table_add(struct table *table, const char *text);
void table_add_printf(struct table *table, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* On a terminal the last column is shortened to fit, so put there what may be long. */
void table_print(const struct table *table, FILE *to);

/* Under a title that says so if only @limit of @count rows are in it. Nothing for a count of 0. */
void table_print_section(const char *title, const struct table *table, guint count, guint limit,
			 FILE *to);
