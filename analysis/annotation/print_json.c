/* Every line and instruction. All text is printable, since this too may go to a terminal. */
#include <inttypes.h>

#include "analysis/annotation/print.h"
#include "analysis/report/json_fields.h"
#include "base/text/printable.h"

static void set_printable(json_object *object, const char *key, const char *text)
{
	g_autofree char *printable = printable_new(text ?: "");
	set_text(object, key, printable);
}

static json_object *set_array(json_object *object, const char *key)
{
	return set_child(object, key, allocated(json_object_new_array()));
}

static void set_flag(json_object *object, const char *key, bool value)
{
	set_child(object, key, allocated(json_object_new_boolean(value)));
}

static void set_place(json_object *row, const struct annotation *annotation,
		      const struct code_place *place, uint32_t cell_id)
{
	const struct profile *profile = annotation->profile;
	const struct annotation_cell *cell = annotation_cell(annotation, cell_id);
	uint32_t name = profile_function(profile, annotation->function)->name;
	set_printable(row, "file", place->file);
	set_number(row, "line", place->line);
	set_printable(row, "function", place->function ?: profile_string(profile, name));
	set_flag(row, "inlined", place->function);
	set_share(row, "share", cell->self, annotation->self.weight);
	set_share(row, "total_share", cell->total, annotation->total.weight);
	set_number(row, "weight", cell->self);
	set_number(row, "total_weight", cell->total);
}

static void add_lines(json_object *rows, struct annotation *annotation)
{
	for (guint i = 0; i < annotation->lines->len; i++) {
		const struct annotated_line *line =
			&g_array_index(annotation->lines, struct annotated_line, i);
		json_object *row = add_row(rows);
		g_autofree char *text = annotation_line_text(annotation, &line->place, line->frame);
		set_text(row, "text", text);
		set_place(row, annotation, &line->place, line->cell);
	}
}

static void add_instructions(json_object *rows, const struct annotation *annotation)
{
	for (guint i = 0; i < annotation->instructions->len; i++) {
		const struct annotated_instruction *instruction =
			&g_array_index(annotation->instructions, struct annotated_instruction, i);
		json_object *row = add_row(rows);
		g_autofree char *address =
			g_strdup_printf("0x%" PRIx64, instruction->found->address);
		set_text(row, "address", address);
		set_printable(row, "text", instruction->found->text);
		set_flag(row, "jump_target", instruction->found->is_jump_target);
		set_place(row, annotation, &instruction->innermost, instruction->cell);
	}
}

static void add_sources(json_object *rows, const struct annotation *annotation)
{
	for (guint i = 0; i < annotation->sources->len; i++) {
		const struct annotated_source *source = annotation->sources->pdata[i];
		json_object *row = add_row(rows);
		set_printable(row, "file", source->file);
		set_printable(row, "path", source->found->path);
		set_flag(row, "changed", source->has_changed);
	}
}

static void add_notes(json_object *texts, const struct annotation *annotation)
{
	g_autoptr(GPtrArray) notes = annotation_list_notes(annotation);
	for (guint i = 0; i < notes->len; i++) {
		g_autofree char *text = printable_new(g_strdelimit(notes->pdata[i], "\n", ' '));
		if (json_object_array_add(texts, allocated(json_object_new_string(text))) != 0)
			exit_for_lack_of_memory();
	}
}

void annotation_print_json(struct annotation *annotation, FILE *to)
{
	const struct profile *profile = annotation->profile;
	const struct profile_function *function = profile_function(profile, annotation->function);
	json_object *root = allocated(json_object_new_object());
	set_printable(root, "function", profile_string(profile, function->name));
	set_printable(root, "module", profile_string(profile, function->module));
	set_printable(root, "metric", profile->metric->name);
	set_number(root, "samples", annotation->self.samples);
	set_number(root, "weight", annotation->self.weight);
	set_share(root, "share", annotation->self.weight, profile->total.weight);
	set_number(root, "total_samples", annotation->total.samples);
	set_number(root, "total_weight", annotation->total.weight);
	set_share(root, "total_share", annotation->total.weight, profile->total.weight);
	add_lines(set_array(root, "lines"), annotation);
	add_instructions(set_array(root, "instructions"), annotation);
	add_sources(set_array(root, "sources"), annotation);
	add_notes(set_array(root, "notes"), annotation);
	print_and_free(root, to);
}
