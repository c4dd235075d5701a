/* Finds a function's sites, and adds up their samples. */
#include "analysis/annotation/annotator.h"

#define NATIVE PROFD__V1__FRAME_KIND__FRAME_KIND_NATIVE
/* The history's clock counts from 1970, and the others from the boot. */
#define LONGEST_UPTIME ((uint64_t)1 << 60)

struct annotator *annotator_new(const struct profile *recording, const struct profile *profile,
				struct code_finder *finder)
{
	struct annotator *annotator = g_new(struct annotator, 1);
	*annotator = (struct annotator){ recording, profile, finder,
					 g_new0(uint32_t, blob_table_count(&profile->frames) + 1) };
	g_autofree uint32_t *by_stack = g_new0(uint32_t, profile->stacks.count + 1);
	for (uint32_t id = 1; id <= profile->rows.count; id++) {
		struct profile_row row = profile_row(profile, id);
		by_stack[row.stack] = row.context->thread;
	}
	for (uint32_t id = profile->stacks.count; id > 0; id--)
		if (by_stack[id])
			annotator->threads[profile_stack_frame(profile, id)] =
				by_stack[profile_stack_parent(profile, id)] = by_stack[id];
	return annotator;
}

void annotator_free(struct annotator *annotator)
{
	g_free(annotator->threads);
	g_free(annotator);
}

struct code_origin annotator_origin(const struct annotator *annotator, uint32_t frame_id)
{
	const struct profile *profile = annotator->profile, *recording = annotator->recording;
	const struct profile_settings *settings = &recording->settings;
	const struct profile_frame *frame = profile_frame(profile, frame_id);
	const struct profile_mapping *mapping = profile_mapping(profile, frame->mapping);
	struct code_origin origin = {
		.path = profile_string(profile, mapping->path),
		.build_id = profile_string(profile, mapping->build_id),
		.file_size = mapping->file_size,
		.file_time = mapping->file_time,
		.is_native = frame->kind == NATIVE,
		.end_unix_time = settings->start_unix_time
					 ? settings->start_unix_time + recording->duration
					 : 0,
	};
	if (!annotator->threads[frame_id])
		return origin;
	const struct profile_thread *thread = profile_thread(profile, annotator->threads[frame_id]);
	origin.pid = thread->pid;
	origin.process_start_time = thread->process_start_time;
	/* A process's clock also counts the time in which the machine slept, so this can be late.
	 */
	if (origin.process_start_time && recording->recording_count == 1 &&
	    settings->start_time < LONGEST_UPTIME)
		origin.start_unix_time = MIN(settings->start_unix_time - settings->start_time +
						     origin.process_start_time,
					     origin.end_unix_time);
	return origin;
}

uint32_t annotation_add_cell(struct annotation *annotation)
{
	return g_array_set_size(annotation->cells, annotation->cells->len + 1)->len - 1;
}

void annotation_add_note(struct annotation *annotation, char *text)
{
	if (g_ptr_array_find_with_equal_func(annotation->notes, text, g_str_equal, NULL))
		g_free(text);
	else
		g_ptr_array_add(annotation->notes, text);
}

/* How many lines of @frame lie in @function or were inlined into it. */
static uint32_t count_inside(const struct profile_frame *frame, uint32_t function)
{
	uint32_t count = frame->line_count;
	while (count && frame->lines[count - 1].function != function)
		count--;
	return count;
}

void places_of_frame(const struct annotation *annotation, uint32_t frame_id, GArray *places)
{
	const struct profile *profile = annotation->profile;
	const struct profile_frame *frame = profile_frame(profile, frame_id);
	g_array_set_size(places, count_inside(frame, annotation->function));
	for (guint i = 0; i < places->len; i++) {
		const struct profile_line *line = &frame->lines[i];
		uint32_t name = profile_function(profile, line->function)->bare_name;
		g_array_index(places, struct code_place, i) =
			(struct code_place){ line->function == annotation->function
						     ? NULL
						     : profile_string(profile, name),
					     profile_string(profile, line->file), line->line,
					     profile_start_lines(frame)[i] };
	}
}

static bool is_annotated(const struct annotation *annotation, const struct source_line *line)
{
	const struct profile *profile = annotation->profile;
	const struct profile_function *function = profile_function(profile, annotation->function);
	return g_strcmp0(line->function, profile_string(profile, function->bare_name)) == 0 &&
	       (!line->signature || !function->signature ||
		g_str_equal(line->signature, profile_string(profile, function->signature)));
}

void places_of_instruction(const struct annotation *annotation,
			   const struct found_instruction *instruction, bool is_host,
			   GArray *places)
{
	guint count = instruction->line_count;
	while (!is_host && count && !is_annotated(annotation, &instruction->lines[count - 1]))
		count--;
	g_array_set_size(places, count);
	for (guint i = 0; i < count; i++) {
		const struct source_line *line = &instruction->lines[i];
		bool is_own = i + 1 == count || is_annotated(annotation, line);
		g_array_index(places, struct code_place, i) =
			(struct code_place){ is_own ? NULL : line->function, line->file ?: "",
					     line->line, line->start_line };
	}
}

static void add_sites(struct annotation *annotation)
{
	const struct profile *profile = annotation->profile;
	const struct profile_mapping *first = NULL;
	bool has_several_builds = false, has_guesses = false;
	for (uint32_t id = 1; id <= blob_table_count(&profile->frames); id++) {
		const struct profile_frame *frame = profile_frame(profile, id);
		if (!count_inside(frame, annotation->function))
			continue;
		g_array_append_val(annotation->sites, ((struct annotation_site){ .frame = id }));
		const struct profile_mapping *mapping = profile_mapping(profile, frame->mapping);
		first = first ?: mapping;
		has_several_builds |= mapping->build_id != first->build_id ||
				      mapping->file_time != first->file_time;
		has_guesses |= frame->traits & TRAIT_GUESS;
	}
	if (has_several_builds)
		annotation_add_note(
			annotation,
			g_strdup("these lines add up several builds, in which one number "
				 "may mean different lines.\nRead one build at a time."));
	if (has_guesses)
		annotation_add_note(
			annotation,
			g_strdup("the runtime knows the lines of only some compiled "
				 "instructions.\nA sample elsewhere counts for a line near "
				 "its own."));
}

struct annotation *annotation_new(struct annotator *annotator, uint32_t function)
{
	struct annotation *annotation = g_new(struct annotation, 1);
	*annotation = (struct annotation){
		.annotator = annotator,
		.profile = annotator->profile,
		.function = function,
		.cells = g_array_new(FALSE, TRUE, sizeof(struct annotation_cell)),
		.sites = g_array_new(FALSE, FALSE, sizeof(struct annotation_site)),
		.total_cells = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
		.lines = g_array_new(FALSE, FALSE, sizeof(struct annotated_line)),
		.instructions = g_array_new(FALSE, FALSE, sizeof(struct annotated_instruction)),
		.sources = g_ptr_array_new_with_free_func(g_free),
		.source_of_file = g_hash_table_new(g_str_hash, g_str_equal),
		.notes = g_ptr_array_new_with_free_func(g_free),
	};
	annotation_add_cell(annotation);
	add_sites(annotation);
	g_autofree uint32_t *instruction_of_site = annotation_add_instructions(annotation);
	annotation_add_lines(annotation, instruction_of_site);
	return annotation;
}

void annotation_free(struct annotation *annotation)
{
	GArray *arrays[] = { annotation->cells, annotation->sites, annotation->total_cells,
			     annotation->lines, annotation->instructions };
	for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
		g_array_unref(arrays[i]);
	g_hash_table_unref(annotation->source_of_file);
	g_ptr_array_unref(annotation->sources);
	g_ptr_array_unref(annotation->notes);
	g_free(annotation);
}

struct weighed_stack {
	struct amount amount;
	/* The nearest of itself and its callers that ends in a site, or 0; and that site. */
	uint32_t nearest;
	const struct annotation_site *site;
};

static struct weighed_stack *weigh_stacks(const struct annotation *annotation)
{
	const struct profile *profile = annotation->profile;
	g_autofree const struct annotation_site **by_frame =
		g_new0(const struct annotation_site *, blob_table_count(&profile->frames) + 1);
	for (guint i = 0; i < annotation->sites->len; i++) {
		const struct annotation_site *site =
			&g_array_index(annotation->sites, struct annotation_site, i);
		by_frame[site->frame] = site;
	}
	struct weighed_stack *stacks = g_new0(struct weighed_stack, profile->stacks.count + 1);
	for (uint32_t id = 1; id <= profile->stacks.count; id++) {
		stacks[id].site = by_frame[profile_stack_frame(profile, id)];
		stacks[id].nearest =
			stacks[id].site ? id : stacks[profile_stack_parent(profile, id)].nearest;
	}
	for (uint32_t id = 1; id <= profile->rows.count; id++) {
		struct profile_row row = profile_row(profile, id);
		amount_add(&stacks[row.stack].amount, row.amount);
	}
	return stacks;
}

static void count_totals(struct annotation *annotation, const struct annotation_site *site,
			 uint32_t stack, uint64_t weight)
{
	for (uint32_t i = 0; i < site->total_cell_count; i++) {
		struct annotation_cell *cell =
			annotation_cell(annotation, g_array_index(annotation->total_cells, uint32_t,
								  site->first_total_cell + i));
		cell->total += cell->last_stack == stack ? 0 : weight;
		cell->last_stack = stack;
	}
}

void annotation_weigh(struct annotation *annotation)
{
	const struct profile *profile = annotation->profile;
	g_autofree struct weighed_stack *stacks = weigh_stacks(annotation);
	for (uint32_t id = 1; id <= profile->stacks.count; id++) {
		struct amount amount = stacks[id].amount;
		if (!stacks[id].nearest || !(amount.samples | amount.weight))
			continue;
		amount_add(&annotation->total, amount);
		for (uint32_t at = stacks[id].nearest; at;
		     at = stacks[profile_stack_parent(profile, at)].nearest)
			count_totals(annotation, stacks[at].site, id, amount.weight);
		if (!stacks[id].site)
			continue;
		amount_add(&annotation->self, amount);
		for (size_t i = 0; i < SELF_CELL_COUNT; i++)
			annotation_cell(annotation, stacks[id].site->self_cells[i])->self +=
				amount.weight;
	}
	*annotation_cell(annotation, 0) = (struct annotation_cell){ 0 };
	annotation->is_weighed = true;
}
