/* Chooses the lines and instructions that are worth a row, and spells them. */
#include "analysis/annotation/rows.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/profile/source_files.h"
#include "base/text/figures.h"
#include "base/text/printable.h"
#include "base/text/shorten.h"

/* A listing up to this length is shown whole. */
#define SHORT_LISTING 60
/* In a longer one, a row needs this share, or a tenth of the greatest if that is less. */
#define LEAST_SHARE 0.005
#define CONTEXT 3
#define TAB_WIDTH 4
#define NAME_WIDTH 40

#define JUMP_LEGEND "> marks the target of a jump."

struct listing {
	struct annotation *annotation;
	bool is_whole;
	GArray *rows;
	/* What was left out since the last row. */
	uint32_t gap_length;
	struct annotation_cell gap;
};

static void clear_row(void *row)
{
	g_free(((struct annotation_row *)row)->text);
}

/* Takes @text. */
static void add_row(struct listing *listing, enum row_kind kind, uint32_t cell, GString *text)
{
	struct annotation_row row = { kind, cell, g_strchomp(g_string_free(text, FALSE)) };
	g_array_append_val(listing->rows, row);
}

static void leave_out(struct listing *listing, uint32_t id)
{
	const struct annotation_cell *cell = annotation_cell(listing->annotation, id);
	listing->gap_length++;
	listing->gap.self += cell->self;
	/* In a recursion, and along inlined calls, totals overlap. */
	listing->gap.total =
		MIN(listing->gap.total + cell->total, listing->annotation->total.weight);
}

static void close_gap(struct listing *listing, const char *what, bool has_total)
{
	if (!listing->gap_length)
		return;
	uint32_t cell = annotation_add_cell(listing->annotation);
	listing->gap.total *= has_total;
	*annotation_cell(listing->annotation, cell) = listing->gap;
	GString *text = g_string_new(NULL);
	g_string_printf(text, "    ... %s %s%s", figure_count(listing->gap_length).text, what,
			listing->gap_length > 1 ? "s" : "");
	add_row(listing, ROW_GAP, cell, text);
	listing->gap_length = 0;
	listing->gap = (struct annotation_cell){ 0 };
}

static double greater_share(const struct annotation *annotation, uint32_t id)
{
	const struct annotation_cell *cell = annotation_cell(annotation, id);
	if (!annotation->is_weighed)
		return cell->has_site;
	return MAX((double)cell->self / (double)MAX(annotation->self.weight, 1),
		   (double)cell->total / (double)MAX(annotation->total.weight, 1));
}

/* Which of @count things to show. The cell of each is @stride bytes behind that of the last. */
static bool *choose(const struct listing *listing, const uint32_t *cells, size_t stride,
		    size_t count, size_t context)
{
	bool *is_shown = g_new0(bool, count + 1);
	g_autofree double *shares = g_new(double, count + 1);
	double greatest = 0;
	for (size_t i = 0; i < count; i++) {
		shares[i] = greater_share(listing->annotation,
					  G_STRUCT_MEMBER(uint32_t, cells, i * stride));
		greatest = MAX(greatest, shares[i]);
	}
	for (size_t i = 0; i < count; i++) {
		is_shown[i] |= listing->is_whole || (context && count <= SHORT_LISTING);
		if (shares[i] > 0 && shares[i] >= MIN(LEAST_SHARE, greatest / 10))
			for (size_t near = i - MIN(i, context);
			     near <= i + context && near < count;)
				is_shown[near++] = true;
	}
	/* A gap of one saves no row. */
	for (size_t i = 1; context && i + 1 < count; i++)
		is_shown[i] |= is_shown[i - 1] && is_shown[i + 1];
	return is_shown;
}

static void append_without_tabs(GString *row, const char *text)
{
	size_t start = row->len;
	for (; *text; text++) {
		if (*text != '\t')
			g_string_append_c(row, *text);
		else
			g_string_append_printf(
				row, "%*s",
				(int)(TAB_WIDTH - printable_width(row->str + start) % TAB_WIDTH),
				"");
	}
}

static void append_name(GString *row, const char *function)
{
	g_autofree char *printable = printable_new(function);
	shorten_append(row, printable, NAME_WIDTH);
}

static void add_file_title(struct listing *listing, const struct annotated_line *line)
{
	const struct annotated_source *source =
		annotation_source(listing->annotation, &line->place, line->frame);
	GString *text = g_string_new(line->place.function ? "Inlined: " : "Source");
	if (line->place.function)
		append_name(text, line->place.function);
	if (source) {
		g_string_append(text, source->has_changed ? " (changed)"
				      : source->problem	  ? " (no text)"
							  : "");
		g_string_append(text, line->place.function ? ", " : ": ");
		printable_append(text, source->found->path ?: source->file);
	}
	add_row(listing, ROW_TITLE, 0, text);
}

/* Either the function's lines in its main file, or all others, which as a rule @are_inlined. */
static void add_lines(struct listing *listing, const struct annotated_line *lines, size_t count,
		      bool are_inlined)
{
	const struct annotated_source *first =
		are_inlined ? NULL
			    : annotation_source(listing->annotation, &lines->place, lines->frame);
	/* Lines without text are no context. */
	size_t context = first && first->found->lines->len ? CONTEXT : 0;
	g_autofree bool *is_shown = choose(listing, &lines->cell, sizeof(*lines), count, context);
	uint32_t group = 0;
	for (size_t i = 0; i < count; i++) {
		const struct annotated_line *line = &lines[i];
		/* In C++ and Rust, most inlined lines only pass a call on. */
		bool passes_on = line->place.function && !listing->is_whole &&
				 !annotation_cell(listing->annotation, line->cell)->is_innermost;
		if (are_inlined && (!is_shown[i] || passes_on)) {
			leave_out(listing, line->cell);
			continue;
		}
		if (context && is_shown[i])
			close_gap(listing, "line", true);
		if (line->group != group)
			add_file_title(listing, line);
		group = line->group;
		if (!is_shown[i]) {
			leave_out(listing, line->cell);
			continue;
		}
		GString *text = g_string_new(NULL);
		if (line->place.line)
			g_string_printf(text, "%5u  ", line->place.line);
		else
			g_string_assign(text, "       (no line)");
		g_autofree char *source =
			annotation_line_text(listing->annotation, &line->place, line->frame);
		append_without_tabs(text, source);
		add_row(listing, ROW_SOURCE, line->cell, text);
	}
	close_gap(listing,
		  are_inlined ? "other inlined line"
		  : context   ? "line"
			      : "other line",
		  !are_inlined);
}

/* The line above a run of instructions. */
static void add_place(struct listing *listing, const struct code_place *place, uint32_t frame,
		      uint32_t cell, bool is_inlined)
{
	GString *text = g_string_new(is_inlined ? "  inlined " : "");
	if (place->function) {
		append_name(text, place->function);
		g_string_append(text, ", ");
	}
	printable_append(text, place->line ? end_of_path(place->file, 0) : "(no line)");
	if (place->line) {
		g_autofree char *source = annotation_line_text(listing->annotation, place, frame);
		g_string_append_printf(text, ":%u  ", place->line);
		append_without_tabs(text, g_strchug(source));
	}
	add_row(listing, ROW_SOURCE, cell, text);
}

static void add_code_title(struct listing *listing, const struct annotated_instruction *first)
{
	const struct profile *profile = listing->annotation->profile;
	const struct profile_mapping *mapping =
		profile_mapping(profile, profile_frame(profile, first->frame)->mapping);
	GString *text = g_string_new(first->host ? "Instructions, inlined into " : "Instructions");
	if (first->host)
		append_name(text, first->host);
	g_string_append(text, ": ");
	printable_append(text, profile_string(profile, mapping->path));
	add_row(listing, ROW_TITLE, 0, text);
}

static void add_instruction(struct listing *listing,
			    const struct annotated_instruction *instruction,
			    const struct annotated_instruction *last)
{
	if (instruction->follows_other_code && last && last == instruction - 1)
		add_row(listing, ROW_GAP, 0, g_string_new("    ... other code"));
	bool has_lines =
		instruction->own.line || instruction->inlined_cell || (last && last->own.line);
	if (has_lines && (!last || last->own_cell != instruction->own_cell))
		add_place(listing, &instruction->own, instruction->frame, instruction->own_cell,
			  false);
	if (instruction->inlined_cell && (!last || last->inlined_cell != instruction->inlined_cell))
		add_place(listing, &instruction->innermost, instruction->frame,
			  instruction->inlined_cell, true);
	const struct found_instruction *found = instruction->found;
	GString *text = g_string_new(NULL);
	g_string_printf(text, "    %c %6" PRIx64 "  ", found->is_jump_target ? '>' : ' ',
			found->address);
	printable_append(text, found->text);
	if (found->text[0] == '.')
		g_string_append(text, " (unknown to Capstone)");
	add_row(listing, ROW_INSTRUCTION, instruction->cell,
		g_string_append(text, found->jumps_back ? " (back)" : ""));
}

static void add_instructions(struct listing *listing, const struct annotated_instruction *all,
			     size_t count)
{
	g_autofree bool *is_shown = choose(listing, &all->cell, sizeof(*all), count, CONTEXT);
	const struct annotated_instruction *last = NULL;
	for (size_t i = 0; i < count; i++) {
		if (all[i].starts_part && last) {
			close_gap(listing, "instruction", true);
			last = NULL;
		}
		if (!is_shown[i]) {
			leave_out(listing, all[i].cell);
			continue;
		}
		if (!last)
			add_code_title(listing, &all[i]);
		close_gap(listing, "instruction", true);
		add_instruction(listing, &all[i], last);
		last = &all[i];
	}
	close_gap(listing, "instruction", true);
}

GArray *annotation_list_rows(struct annotation *annotation, bool is_whole)
{
	struct listing listing = { annotation, is_whole,
				   .rows = g_array_new(FALSE, FALSE,
						       sizeof(struct annotation_row)) };
	g_array_set_clear_func(listing.rows, clear_row);
	const struct annotated_line *lines = (void *)annotation->lines->data;
	size_t own_count = 0;
	while (own_count < annotation->lines->len && !lines->place.function &&
	       lines[own_count].group == lines->group)
		own_count++;
	if (own_count)
		add_lines(&listing, lines, own_count, false);
	if (own_count < annotation->lines->len)
		add_lines(&listing, lines + own_count, annotation->lines->len - own_count, true);
	if (annotation->instructions->len)
		add_instructions(&listing, (void *)annotation->instructions->data,
				 annotation->instructions->len);
	return listing.rows;
}

bool annotation_has_skid(const struct annotation *annotation)
{
	const struct profile *profile = annotation->profile;
	if (!profile->hits)
		return !profile->metric->events;
	return profile->hits->kind == HIT_KIND(HARDWARE) ||
	       (profile->hits->kind == HIT_KIND(SOFTWARE) && profile->metric->unit == UNIT_TIME);
}

const char *annotation_legend(const struct annotation *annotation)
{
	if (!annotation->instructions->len)
		return NULL;
	return !annotation_has_skid(annotation) ? JUMP_LEGEND
						: JUMP_LEGEND
		       " Samples skid: a slow instruction's time usually shows on the "
		       "one that runs after it, and so may show on the next line.";
}

char *annotation_spell_row(const struct annotation *annotation, const struct annotation_row *row)
{
	if (row->kind == ROW_TITLE)
		return g_strdup(row->text);
	const struct annotation_cell *cell = annotation_cell(annotation, row->cell);
	return g_strchomp(g_strdup_printf(
		"%7s %7s  %s",
		cell->self ? figure_share(cell->self, annotation->self.weight).text : "",
		cell->total ? figure_share(cell->total, annotation->total.weight).text : "",
		row->text));
}
