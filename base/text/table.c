/* Measures cells as a terminal shows them, and pads them. */
#include "base/text/table.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/ioctl.h>

#include "base/text/figures.h"
#include "base/text/printable.h"
#include "base/text/shorten.h"

#define GAP "  "
/* One long cell must not push all other rows apart; it shifts only its own. */
#define MAX_PADDED_WIDTH 36
#define MIN_LAST_WIDTH 24

struct table {
	size_t column_count;
	/* A bit for each column. */
	unsigned right_aligned;
	GPtrArray *cells;
};

struct table *table_new(const char *headings)
{
	struct table *table = g_new0(struct table, 1);
	table->cells = g_ptr_array_new_with_free_func(g_free);
	g_auto(GStrv) names = g_strsplit(headings, "|", -1);
	for (char **name = names; *name; name++) {
		bool is_right = **name == '>';
		table->right_aligned |= (unsigned)is_right << table->column_count++;
		table_add(table, *name + is_right);
	}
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

static size_t terminal_width(FILE *to)
{
	struct winsize size;
	return ioctl(fileno(to), TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : SIZE_MAX;
}

void table_print(const struct table *table, FILE *to)
{
	g_autofree size_t *widths = g_new0(size_t, table->column_count);
	for (guint i = 0; i < table->cells->len; i++) {
		size_t width = printable_width(table->cells->pdata[i]);
		size_t *widest = &widths[i % table->column_count];
		*widest = MAX(*widest, MIN(width, MAX_PADDED_WIDTH));
	}

	size_t limit = terminal_width(to);
	g_autoptr(GString) line = g_string_new(NULL);
	for (guint i = 0; i < table->cells->len; i++) {
		const char *cell = table->cells->pdata[i];
		size_t column = i % table->column_count;
		g_string_append(line, GAP);
		if (column + 1 < table->column_count) {
			int padding =
				MAX((ssize_t)widths[column] - (ssize_t)printable_width(cell), 0);
			bool is_right = table->right_aligned >> column & 1;
			g_string_append_printf(line, "%*s%s%*s", is_right ? padding : 0, "", cell,
					       is_right ? 0 : padding, "");
			continue;
		}
		size_t used = printable_width(line->str);
		shorten_append(line, cell,
			       limit > used + MIN_LAST_WIDTH ? limit - used : MIN_LAST_WIDTH);
		fprintf(to, "%s\n", g_strchomp(line->str));
		g_string_truncate(line, 0);
	}
}

void table_print_section(const char *title, const struct table *table, guint count, guint limit,
			 FILE *to)
{
	if (!count)
		return;
	fprintf(to, "\n%s", title);
	if (count > limit)
		fprintf(to, " (%s of %s)", figure_count(limit).text, figure_count(count).text);
	fputc('\n', to);
	table_print(table, to);
}
