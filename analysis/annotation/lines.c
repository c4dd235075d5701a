/* Lists a function's source lines, and gives each site its cells. */
#include <string.h>

#include "analysis/annotation/annotator.h"
#include "analysis/profile/order.h"

/* Where only samples tell how far a function reaches, so many lines around them are shown. */
#define MARGIN 2

struct line_table {
	struct annotation *annotation;
	/* A group is a function and a file. A line's number is its index in the lines, plus 1. */
	struct blob_table texts;
	struct key_table groups, lines;
};

static uint32_t number_text(struct line_table *table, const char *text)
{
	return text ? blob_table_intern(&table->texts, text, strlen(text), NULL) : 0;
}

static struct annotated_line *line_at(const struct annotation *annotation, guint index)
{
	return &g_array_index(annotation->lines, struct annotated_line, index);
}

/* Returns its cell. */
static uint32_t add_line(struct line_table *table, struct code_place place, uint32_t frame)
{
	struct annotation *annotation = table->annotation;
	struct key key = { number_text(table, place.function), number_text(table, place.file) };
	uint32_t group = key_table_intern(&table->groups, key, NULL);
	bool is_new;
	uint32_t id = key_table_intern(&table->lines, (struct key){ group, place.line }, &is_new);
	if (is_new) {
		struct annotated_line line = { place, group, annotation_add_cell(annotation),
					       frame };
		g_array_append_val(annotation->lines, line);
	}
	return line_at(annotation, id - 1)->cell;
}

static void add_total_cell(struct annotation *annotation, struct annotation_site *site,
			   uint32_t cell)
{
	if (!cell)
		return;
	annotation_cell(annotation, cell)->has_site = true;
	g_array_append_val(annotation->total_cells, cell);
	site->total_cell_count++;
}

static void add_site(struct line_table *table, struct annotation_site *site,
		     const struct annotated_instruction *instruction, GArray *places)
{
	struct annotation *annotation = table->annotation;
	site->first_total_cell = annotation->total_cells->len;
	places_of_frame(annotation, site->frame, places);
	/* As after --no-inline, which reads no lines. */
	if (instruction && !places_have_line(places))
		places_of_instruction(annotation, instruction->found, !instruction->host, places);
	for (guint i = places_have_line(places) ? places->len : 0; i-- > 0;) {
		site->self_cells[0] =
			add_line(table, g_array_index(places, struct code_place, i), site->frame);
		add_total_cell(annotation, site, site->self_cells[0]);
	}
	annotation_cell(annotation, site->self_cells[0])->is_innermost = true;
	if (!instruction)
		return;
	site->self_cells[1] = instruction->cell;
	site->self_cells[2] = instruction->inlined_cell ?: instruction->own_cell;
	add_total_cell(annotation, site, instruction->cell);
	add_total_cell(annotation, site, instruction->own_cell);
	add_total_cell(annotation, site, instruction->inlined_cell);
}

/* One of the function's own lines in the file that has most of them. Its frame is 0 if it has
 * none. */
static struct annotated_line find_main_line(const struct line_table *table)
{
	const struct annotation *annotation = table->annotation;
	g_autofree uint32_t *counts = g_new0(uint32_t, table->groups.count + 1);
	struct annotated_line best = { 0 };
	for (guint i = 0; i < annotation->lines->len; i++) {
		const struct annotated_line *line = line_at(annotation, i);
		if (!line->place.function && line->place.line &&
		    ++counts[line->group] > counts[best.group])
			best = *line;
	}
	return best;
}

/* Adds the lines between those that have code, as far as the source has them. */
static void fill_function(struct line_table *table, struct annotated_line main_line)
{
	struct annotation *annotation = table->annotation;
	const struct annotated_source *source =
		annotation_source(annotation, &main_line.place, main_line.frame);
	uint64_t first = UINT32_MAX, last = 0, margin = annotation->instructions->len ? 0 : MARGIN;
	for (guint i = 0; i < annotation->lines->len; i++) {
		const struct annotated_line *line = line_at(annotation, i);
		if (line->group == main_line.group && line->place.line) {
			first = MIN(first, line->place.line);
			last = MAX(last, line->place.line);
		}
	}
	uint32_t start = main_line.place.start_line;
	first = start && start <= first ? start : MAX(first, margin + 1) - margin;
	const GPtrArray *texts = source ? source->found->lines : NULL;
	uint64_t count = texts ? texts->len : 0;
	/* The margin ends at an empty line. */
	while (margin-- && last < count && *(char *)texts->pdata[last])
		last++;
	last = MIN(last, count);
	for (uint64_t number = first; number <= last; number++) {
		main_line.place.line = (uint32_t)number;
		add_line(table, main_line.place, main_line.frame);
	}
}

static int compare_lines(const void *first, const void *second, void *main_group)
{
	const struct annotated_line *a = first, *b = second;
	uint32_t group = GPOINTER_TO_UINT(main_group);
	return COMPARE(a->group != group, b->group != group)
		       ?: COMPARE(a->place.function != NULL, b->place.function != NULL)
		       ?: COMPARE(a->group, b->group)
		       ?: COMPARE(a->place.line, b->place.line);
}

void annotation_add_lines(struct annotation *annotation, const uint32_t *instruction_of_site)
{
	struct line_table table = { .annotation = annotation };
	blob_table_init(&table.texts);
	key_table_init(&table.groups);
	key_table_init(&table.lines);
	const struct annotated_instruction *instructions = (void *)annotation->instructions->data;
	g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(struct code_place));
	for (guint i = 0; i < annotation->sites->len; i++)
		add_site(&table, &g_array_index(annotation->sites, struct annotation_site, i),
			 instruction_of_site[i] ? &instructions[instruction_of_site[i] - 1] : NULL,
			 places);
	for (guint i = 0; i < annotation->instructions->len; i++)
		if (instructions[i].own.line)
			add_line(&table, instructions[i].own, instructions[i].frame);

	struct annotated_line main_line = find_main_line(&table);
	if (main_line.frame)
		fill_function(&table, main_line);
	g_array_sort_with_data(annotation->lines, compare_lines, GUINT_TO_POINTER(main_line.group));
	key_table_clear(&table.lines);
	key_table_clear(&table.groups);
	blob_table_clear(&table.texts);
}
