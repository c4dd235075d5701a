/* The page's own tree has no addresses, so the layer's stacks of frames go along. */
#include "analysis/viewer/page_source.h"

#include "analysis/annotation/rows.h"
#include "analysis/profile/ranking.h"
#include "analysis/profile/row_views.h"
#include "base/text/printable.h"

/* By self time, and as many again by total time. */
#define MOST_FUNCTIONS 250

static void write_stacks(struct json_emitter *json, const struct profile *profile)
{
	size_t end = profile->stacks.count + 1;
	EMIT_INTEGERS(json, "frame", id, 0, end, id ? profile_stack_frame(profile, id) : 0);
	EMIT_INTEGERS(json, "distance", id, 0, end,
		      id ? id - profile_stack_parent(profile, id) : 0);
	end = profile->rows.count + 1;
	EMIT_INTEGERS(json, "stack", id, 1, end, profile_row(profile, id).stack);
	emit_open(json, "views", '{');
	for (enum frame_view view = 0; profile->unmanaged_stack && view < VIEW_COUNT; view++) {
		g_autofree uint32_t *stacks = profile_stacks_in_view(profile, view);
		EMIT_INTEGERS(json, frame_view_name(view), id, 1, end, stacks[id]);
	}
	emit_close(json, '}');
}

/* The tree's number for each of the profile's functions. */
static uint32_t *number_functions(struct call_tree *tree, const struct profile *profile)
{
	uint32_t *numbers = g_new0(uint32_t, blob_table_count(&profile->functions) + 1);
	g_autofree uint32_t *nodes = call_tree_add_stacks(tree, profile);
	for (uint32_t id = 1; id <= profile->stacks.count; id++) {
		const struct profile_frame *frame =
			profile_frame(profile, profile_stack_frame(profile, id));
		for (uint32_t i = 0, node = nodes[id]; i < frame->line_count;
		     i++, node = tree_node_parent(tree, node))
			numbers[frame->lines[i].function] = tree_node_function(tree, node);
	}
	return numbers;
}

static void write_site(struct json_emitter *json, const struct annotation *annotation, size_t index)
{
	const struct annotation_site *site =
		&g_array_index(annotation->sites, struct annotation_site, index);
	emit_open(json, NULL, '{');
	emit_integer(json, "frame", site->frame);
	EMIT_INTEGERS(json, "self", i, 0, SELF_CELL_COUNT, site->self_cells[i]);
	EMIT_INTEGERS(json, "total", i, 0, site->total_cell_count,
		      g_array_index(annotation->total_cells, uint32_t, site->first_total_cell + i));
	emit_close(json, '}');
}

static void write_note(struct json_emitter *json, char *note)
{
	g_autofree char *text = printable_new(g_strdelimit(note, "\n", ' '));
	emit_text(json, NULL, text);
}

static void write_function(struct json_emitter *json, struct annotator *annotator,
			   uint32_t function, uint32_t number)
{
	g_autoptr(annotation) annotation = annotation_new(annotator, function);
	g_autoptr(GArray) listing = annotation_list_rows(annotation, false);
	const struct annotation_row *rows = (void *)listing->data;
	g_autoptr(GPtrArray) notes = annotation_list_notes(annotation);
	emit_open(json, NULL, '{');
	emit_integer(json, "fn", number);
	EMIT_INTEGERS(json, "kind", i, 0, listing->len, rows[i].kind);
	EMIT_INTEGERS(json, "cell", i, 0, listing->len, rows[i].cell);
	EMIT_EACH(json, "text", i, 0, listing->len, emit_text(json, NULL, rows[i].text));
	EMIT_EACH(json, "sites", i, 0, annotation->sites->len, write_site(json, annotation, i));
	EMIT_EACH(json, "notes", i, 0, notes->len, write_note(json, notes->pdata[i]));
	emit_integer(json, "cellCount", annotation->cells->len);
	emit_text(json, "legend", annotation_legend(annotation) ?: "");
	emit_close(json, '}');
}

void page_source_write(struct json_emitter *json, struct call_tree *tree,
		       const struct profile *recording, const struct profile *profile)
{
	g_autoptr(annotator) annotator = annotator_new(recording, profile, recording->finder);
	g_autofree uint32_t *numbers = number_functions(tree, profile);
	g_autoptr(GArray) ranking = rank_profile(profile, BY_FUNCTION);
	emit_open(json, "source", '{');
	write_stacks(json, profile);
	emit_open(json, "listings", '[');
	for (int pass = 0; pass < 2; pass++) {
		for (guint i = 0, count = 0; i < ranking->len && count < MOST_FUNCTIONS; i++) {
			const struct rank *rank = &g_array_index(ranking, struct rank, i);
			uint32_t function = rank->place.function;
			if (!numbers[function] || !(pass ? rank->total : rank->self).weight)
				continue;
			write_function(json, annotator, function, numbers[function]);
			numbers[function] = 0;
			count++;
		}
		ranking_sort_by_total(ranking);
	}
	emit_close(json, ']');
	emit_close(json, '}');
}
