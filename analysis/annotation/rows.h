/* An annotation as the rows that `annotate`, `top` and the page show. */
#pragma once

#include "analysis/annotation/annotation.h"

/* The page has the same numbers. */
enum row_kind { ROW_TITLE, ROW_SOURCE, ROW_INSTRUCTION, ROW_GAP };

struct annotation_row {
	enum row_kind kind;
	/* 0 for a row without figures. */
	uint32_t cell;
	/* Printable, and laid out in columns. */
	char *text;
};

/* A new array of struct annotation_row: the source, and then the instructions under their lines.
 * Unless @is_whole, a long listing has one row for each stretch with little or no weight. */
GArray *annotation_list_rows(struct annotation *annotation, bool is_whole);

/* How to read the instructions, or NULL if there are none. */
const char *annotation_legend(const struct annotation *annotation);

#define ROW_FIGURES_HEADING "   Self   Total  "
/* The row's two shares under that heading, and its text. To be freed. */
char *annotation_spell_row(const struct annotation *annotation, const struct annotation_row *row);

/* Whether its samples come from interrupts, which arrive a little late. */
bool annotation_has_skid(const struct annotation *annotation);
