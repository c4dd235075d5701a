/* A heading with the answer, the notes, and then the rows. */
#include <string.h>

#include "analysis/annotation/print.h"
#include "analysis/annotation/rows.h"
#include "analysis/profile/source_files.h"
#include "analysis/report/report.h"
#include "base/text/figures.h"
#include "base/text/printable.h"
#include "base/text/shorten.h"
#include "base/text/wrap.h"

static void print_amount(const struct annotation *annotation, const char *name,
			 struct amount amount, const char *meaning, FILE *to)
{
	const struct profile *profile = annotation->profile;
	field_print(to, name, "%s (%s, %s %s) %s",
		    figure_share(amount.weight, profile->total.weight).text,
		    figure_weight(profile, amount.weight).text, figure_count(amount.samples).text,
		    profile->metric->counted, meaning);
}

static void print_hottest(struct annotation *annotation, FILE *to)
{
	const struct annotated_line *hottest = NULL;
	uint64_t most = 0;
	for (guint i = 0; i < annotation->lines->len; i++) {
		const struct annotated_line *line =
			&g_array_index(annotation->lines, struct annotated_line, i);
		uint64_t weight = annotation_cell(annotation, line->cell)->self;
		if (line->place.line && weight > most) {
			hottest = line;
			most = weight;
		}
	}
	if (hottest)
		field_print(to, "Hottest", "%s:%u, with %s of Self",
			    end_of_path(hottest->place.file, 0), hottest->place.line,
			    figure_share(most, annotation->self.weight).text);
}

/* Skid can put a line's time on another. That is plain where one instruction has much of it, and
 * only one other leads there. */
static void print_skid(const struct annotation *annotation, FILE *to)
{
	const struct annotated_instruction *all = (void *)annotation->instructions->data;
	guint hottest = 0;
	uint64_t most = 0;
	for (guint i = 0; i < annotation->instructions->len; i++) {
		uint64_t weight = annotation_cell(annotation, all[i].cell)->self;
		hottest = weight > most ? i : hottest;
		most = MAX(most, weight);
	}
	if (!hottest || most < annotation->self.weight / 5 || !annotation_has_skid(annotation))
		return;
	const struct annotated_instruction *hot = &all[hottest], *before = hot - 1;
	/* A call also has the time of a callee that is hidden. */
	if (hot->found->is_call || hot->found->is_jump_target || hot->starts_part ||
	    hot->follows_other_code || !before->innermost.line ||
	    before->innermost.line == hot->innermost.line)
		return;
	field_print(to, "Skid",
		    "%s of Self lands right after `%s`, and may belong to its line, %s:%u",
		    figure_share(most, annotation->self.weight).text, before->found->text,
		    end_of_path(before->innermost.file, 0), before->innermost.line);
}

static void print_heading(struct annotation *annotation, FILE *to)
{
	const struct profile *profile = annotation->profile;
	const struct profile_function *function = profile_function(profile, annotation->function);
	const char *module = profile_string(profile, function->module);
	field_print(to, "Function", "%s%s%s", profile_string(profile, function->name),
		    *module ? " in " : "", module);
	print_amount(annotation, "Self", annotation->self, "in its own and inlined code", to);
	print_amount(annotation, "Total", annotation->total, "with its callees", to);
	print_hottest(annotation, to);
	print_skid(annotation, to);
	g_autoptr(GPtrArray) notes = annotation_list_notes(annotation);
	for (guint i = 0; i < notes->len; i++)
		field_print(to, "Note", "%s", g_strdelimit(notes->pdata[i], "\n", ' '));
}

/* Takes @text. A title keeps the end of its path, and any other row its start. */
static char *fit(char *text, enum row_kind kind, size_t width)
{
	if (strlen(text) <= width || printable_width(text) <= width)
		return text;
	GString *line = g_string_new(NULL);
	size_t room = width - MIN(width, strlen("..."));
	if (kind == ROW_TITLE)
		shorten_text_append(line, text, width);
	else
		g_string_printf(line, "%.*s...", (int)printable_fit(text, &room), text);
	g_free(text);
	return g_string_free(line, FALSE);
}

void annotation_print_text(struct annotation *annotation, bool is_whole, FILE *to)
{
	g_autoptr(GArray) rows = annotation_list_rows(annotation, is_whole);
	print_heading(annotation, to);
	size_t width = terminal_width(to);
	bool has_gaps = false;
	for (guint i = 0; i < rows->len; i++) {
		const struct annotation_row *row = &g_array_index(rows, struct annotation_row, i);
		g_autofree char *text =
			fit(annotation_spell_row(annotation, row), row->kind, width);
		if (row->kind != ROW_TITLE)
			fprintf(to, "%s\n", text);
		else if (g_str_has_prefix(text, "Inlined"))
			fprintf(to, "\n%s\n", text);
		else
			fprintf(to, "\n%s\n%.15s\n", text, ROW_FIGURES_HEADING);
		has_gaps |= row->kind == ROW_GAP && row->cell;
	}
	fputc('\n', to);
	hint_print(to, "A row's shares are of the function's Self and Total.%s",
		   has_gaps ? " --full shows every row." : "");
	if (annotation_legend(annotation))
		hint_print(to, "%s", annotation_legend(annotation));
}
