/* Measures cells as a terminal shows them, shares its width out among the columns, and pads. */
#include "base/text/table.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/text/figures.h"
#include "base/text/printable.h"
#include "base/text/shorten.h"
#include "base/text/wrap.h"

#define GAP 2
#define MAX_COLUMNS 16
/* In a pipe, a longer cell does not push all other rows apart; it shifts only its own. */
#define MAX_PADDED_WIDTH 64
/* The widths of a column of text before the last, as a terminal's room runs out. */
#define AMPLE_TEXT_WIDTH 36
#define FAIR_TEXT_WIDTH 16
#define LEAST_TEXT_WIDTH 10
/* A column of functions there keeps their own names, up to this width. */
#define FAIR_NAME_WIDTH 28
/* The last column asks for what its functions' own names need, within these bounds. */
#define FAIR_LAST_WIDTH 36
#define AMPLE_LAST_WIDTH 48
/* With less, it gets a line of its own under each row. */
#define LEAST_LAST_WIDTH 20
#define OWN_LINE_INDENT 6

struct column {
	bool is_figure, is_whole, is_optional, is_text, is_prose, has_names;
};

struct table {
	/* They differ only while it is printed without its last column. */
	size_t column_count, cells_in_row;
	struct column columns[MAX_COLUMNS];
	GPtrArray *cells;
};

struct table *table_new(const char *headings)
{
	struct table *table = g_new0(struct table, 1);
	table->cells = g_ptr_array_new_with_free_func(g_free);
	g_auto(GStrv) names = g_strsplit(headings, "|", MAX_COLUMNS);
	for (char **name = names; *name; name++) {
		size_t marks = strspn(*name, ">!?*=~");
		table->columns[table->column_count++] = (struct column){
			.is_figure = memchr(*name, '>', marks),
			.is_whole = memchr(*name, '>', marks) || memchr(*name, '!', marks),
			.is_optional = memchr(*name, '?', marks),
			.has_names = memchr(*name, '*', marks),
			.is_text = memchr(*name, '=', marks),
			.is_prose = memchr(*name, '~', marks),
		};
		table_add(table, *name + marks);
	}
	table->cells_in_row = table->column_count;
	return table;
}

void table_free(struct table *table)
{
	g_ptr_array_unref(table->cells);
	g_free(table);
}

void table_add(struct table *table, const char *text)
{
	g_ptr_array_add(table->cells, printable_new(text));
}

void table_add_printf(struct table *table, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	table_add(table, text);
}

static size_t row_count(const struct table *table)
{
	return table->cells->len / table->cells_in_row;
}

static const char *cell_at(const struct table *table, size_t row, size_t column)
{
	return table->cells->pdata[row * table->cells_in_row + column];
}

static bool holds_names(const struct table *table, size_t column)
{
	struct column kind = table->columns[column];
	return kind.has_names || (column + 1 == table->column_count && !kind.is_whole &&
				  !kind.is_text && !kind.is_prose);
}

/* By column: the width of its widest cell, and that below which it is of no use. */
struct needs {
	size_t whole[MAX_COLUMNS], least[MAX_COLUMNS];
};

static struct needs measure(const struct table *table, size_t limit)
{
	struct needs needs = { 0 };
	for (size_t i = 0; i < table->column_count; i++) {
		size_t most = i + 1 < table->column_count ? FAIR_NAME_WIDTH : AMPLE_LAST_WIDTH;
		for (size_t row = 0; row < row_count(table); row++) {
			const char *cell = cell_at(table, row, i);
			size_t width = printable_width(cell), least = 0;
			if (!row || table->columns[i].is_whole)
				least = width;
			else if (limit != SIZE_MAX && holds_names(table, i))
				least = MIN(shorten_least_room(cell), most);
			needs.whole[i] = MAX(needs.whole[i], width);
			needs.least[i] = MAX(needs.least[i], least);
		}
	}
	return needs;
}

struct layout {
	/* The last column's is the room that it has. */
	size_t widths[MAX_COLUMNS];
	bool is_left_out[MAX_COLUMNS];
	/* Where the last column starts. */
	size_t used;
	bool last_has_own_line;
};

/* Gives the columns before the last their @needs, but one of text at most @widest. */
static void lay_out(const struct table *table, const struct needs *needs, size_t widest,
		    struct layout *layout)
{
	layout->used = GAP;
	for (size_t i = 0; i + 1 < table->column_count; i++) {
		layout->widths[i] = MIN(needs->whole[i], MAX(widest, needs->least[i]));
		layout->used += layout->is_left_out[i] ? 0 : layout->widths[i] + GAP;
	}
}

/* Narrows the columns of text, down to @narrowest, until they end at @end or before. */
static bool narrow(const struct table *table, const struct needs *needs, size_t narrowest,
		   size_t end, struct layout *layout)
{
	size_t widest = AMPLE_TEXT_WIDTH;
	do
		lay_out(table, needs, widest, layout);
	while (layout->used > end && widest-- > narrowest);
	return layout->used <= end;
}

static struct layout fit_columns(const struct table *table, const struct needs *needs, size_t limit)
{
	struct layout layout = { 0 };
	size_t last = table->column_count - 1,
	       wish = MIN(MAX(needs->least[last], FAIR_LAST_WIDTH), needs->whole[last]);
	size_t end = limit - MIN(wish, limit);
	for (size_t i = last; !narrow(table, needs, FAIR_TEXT_WIDTH, end, &layout) && i-- > 0;)
		layout.is_left_out[i] = table->columns[i].is_optional;
	/* The other columns give up their fair width only for the functions' own names. */
	size_t least = MIN(wish, MAX(needs->least[last], LEAST_LAST_WIDTH));
	if (layout.used + least > limit)
		narrow(table, needs, LEAST_TEXT_WIDTH, limit - MIN(least, limit), &layout);
	if (last && layout.used + MIN(wish, LEAST_LAST_WIDTH) > limit) {
		narrow(table, needs, LEAST_TEXT_WIDTH, limit + GAP, &layout);
		layout.last_has_own_line = true;
		layout.used = OWN_LINE_INDENT;
	}
	layout.widths[last] = MIN(needs->whole[last], MAX(limit, layout.used + 1) - layout.used);
	return layout;
}

/* Takes the last column off @table if that may go, and would crowd the others. */
static struct layout choose_layout(struct table *table, size_t limit)
{
	struct needs needs = measure(table, limit);
	struct layout layout = { 0 };
	size_t last = table->column_count - 1;
	lay_out(table, &needs, limit == SIZE_MAX ? MAX_PADDED_WIDTH : FAIR_TEXT_WIDTH, &layout);
	layout.widths[last] = needs.whole[last];
	if (limit == SIZE_MAX)
		return layout;
	if (last && table->columns[last].is_optional && layout.used + needs.least[last] > limit) {
		table->column_count--;
		needs = measure(table, limit);
	}
	return fit_columns(table, &needs, limit);
}

/* A column's cells within @width, as new strings. */
static GStrv fit_cells(const struct table *table, size_t column, size_t width)
{
	size_t count = row_count(table);
	g_autofree const char **cells = g_new(const char *, count);
	struct column kind = table->columns[column];
	bool has_names = holds_names(table, column);
	for (size_t row = 0; row < count; row++) {
		cells[row] = cell_at(table, row, column);
		has_names |= strstr(cells[row], "::") != NULL;
	}
	if (kind.is_whole || kind.is_prose)
		width = SIZE_MAX;
	else if (has_names && !kind.is_text)
		return shorten_all(cells, count, width);
	GStrv fitted = g_new0(char *, count + 1);
	for (size_t row = 0; row < count; row++) {
		GString *text = g_string_new(NULL);
		shorten_text_append(text, cells[row], width);
		fitted[row] = g_string_free(text, FALSE);
	}
	return fitted;
}

static void append_padded(GString *line, const char *cell, size_t width, bool is_right)
{
	int padding = (int)(width - MIN(printable_width(cell), width));
	g_string_append_printf(line, "%*s%s%*s", is_right ? padding : 0, "", cell,
			       is_right ? 0 : padding, "");
}

static void print_row(const struct table *table, const struct layout *layout, GStrv *columns,
		      size_t row, FILE *to)
{
	size_t last = table->column_count - 1;
	g_autoptr(GString) line = g_string_new("  ");
	for (size_t i = 0; i < last; i++) {
		if (layout->is_left_out[i])
			continue;
		append_padded(line, columns[i][row], layout->widths[i],
			      table->columns[i].is_figure);
		g_string_append(line, "  ");
	}
	if (layout->last_has_own_line && *columns[last][row]) {
		fprintf(to, "%s\n", g_strchomp(line->str));
		g_string_printf(line, "%*s", OWN_LINE_INDENT, "");
	}
	if (table->columns[last].is_prose) {
		wrap_print(to, line->str, layout->used, "%s", columns[last][row]);
		return;
	}
	append_padded(line, columns[last][row],
		      table->columns[last].is_figure ? layout->widths[last] : 0, true);
	fprintf(to, "%s\n", g_strchomp(line->str));
}

void table_print(const struct table *table, FILE *to)
{
	struct table shown = *table;
	size_t limit = terminal_width(to);
	struct layout layout = choose_layout(&shown, limit);
	table = &shown;
	GStrv columns[MAX_COLUMNS] = { 0 };
	for (size_t i = 0; i < table->column_count; i++)
		columns[i] = fit_cells(table, i, limit == SIZE_MAX ? SIZE_MAX : layout.widths[i]);
	for (size_t row = 0; row < row_count(table); row++)
		print_row(table, &layout, columns, row, to);
	for (size_t i = 0; i < table->column_count; i++)
		g_strfreev(columns[i]);
}

void table_print_section(const char *title, const struct table *table, guint count, guint limit,
			 FILE *to)
{
	if (!count)
		return;
	if (count > limit)
		wrap_print(to, "\n", 0, "%s (%s of %s)", title, figure_count(limit).text,
			   figure_count(count).text);
	else
		wrap_print(to, "\n", 0, "%s", title);
	table_print(table, to);
}
