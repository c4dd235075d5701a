/* Translates a segment's numbers into the profile's, each once and only if a sample uses it. */
#include "analysis/profile/merger.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/profile/filter.h"
#include "analysis/profile/hidden_frames.h"
#include "analysis/profile/kernel_addresses.h"
#include "analysis/profile/name_coverage.h"
#include "analysis/profile/rare_functions.h"
#include "analysis/profile/row_views.h"
#include "analysis/profile/sites.h"
#include "analysis/profile/source_files.h"
#include "analysis/profile/stack_views.h"
#include "analysis/profile/wait_objects.h"

#define TRUNCATED PROFD__V1__FRAME_KIND__FRAME_KIND_TRUNCATED
#define TRUNCATED_NAME "[truncated]"
#define KERNEL PROFD__V1__FRAME_KIND__FRAME_KIND_KERNEL

/* A link in the list of a segment's lines that have one name in one mapping. */
struct line_link {
	uint32_t line, next;
};

/* The last line that was merged with some signature. */
struct merged_line {
	struct segment_line line;
	uint32_t mapping, kind, function;
};

struct merger {
	struct profile *profile;
	struct stack_views *views;
	/* That of the views. */
	const struct segment *segment;
	const struct filter *filter;
	enum profile_detail detail;
	enum frame_view view;
	/* The profile's numbers, by the segment's; 0 until needed. */
	uint32_t *strings, *kernel_names, *mappings, *frames, *stacks, *label_sets, *threads;
	uint32_t *wait_objects;
	/* By the segment's string. An engine's function may have hundreds of frames. */
	struct merged_line *by_signature;
	/* The string that stands for the kernel's build id. */
	uint32_t kernel_build;
	/* By the segment's stack. */
	uint64_t *samples;
	/* By the segment's frame, until it is merged; and those that are being added. */
	uint64_t *frame_samples, new_samples;
	GByteArray *scratch;
	GArray *path;
	/* NULL unless the metric is one of events. */
	struct site_finder *sites;
	/* A key is a name and a mapping; its first link has the same number. */
	struct key_table names;
	GArray *first_links, *links;
};

struct merger *merger_new(struct profile *profile, const struct segment *segment,
			  enum profile_detail detail, struct frame_choice frames,
			  const struct filter *filter)
{
	struct stack_views *views = stack_views_new(segment, frames);
	segment = &views->segment;
	if (frames.hidden && !profile->hidden)
		profile->hidden = g_ptr_array_ref(frames.hidden->globs);
	struct merger *merger = g_new(struct merger, 1);
	*merger = (struct merger){
		.profile = profile,
		.views = views,
		.segment = segment,
		.filter = filter,
		.detail = detail,
		.view = frames.view,
		.strings = g_new0(uint32_t, segment->strings->len),
		.kernel_names = g_new0(uint32_t, segment->strings->len),
		.by_signature = g_new0(struct merged_line, segment->strings->len),
		.mappings = g_new0(uint32_t, segment->mappings->len),
		.frames = g_new0(uint32_t, segment->frames->len),
		.stacks = g_new0(uint32_t, segment->stacks->len),
		.label_sets = g_new0(uint32_t, segment->label_sets->len),
		.threads = g_new0(uint32_t, segment->threads->len),
		.wait_objects = g_new0(uint32_t, segment->wait_objects->len),
		.kernel_build = profile_intern_string(profile, segment->kernel_release ?: ""),
		.samples = g_new0(uint64_t, segment->stacks->len),
		.frame_samples = g_new0(uint64_t, segment->frames->len),
		.scratch = g_byte_array_new(),
		.path = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
		.sites = profile->metric->events ? site_finder_new(segment) : NULL,
		.first_links = g_array_new(FALSE, TRUE, sizeof(uint32_t)),
		.links = g_array_new(FALSE, TRUE, sizeof(struct line_link)),
	};
	key_table_init(&merger->names);
	return merger;
}

static uint32_t merge_string(struct merger *merger, uint32_t id)
{
	if (id && !merger->strings[id])
		merger->strings[id] =
			profile_intern_string(merger->profile, segment_string(merger->segment, id));
	return merger->strings[id];
}

static uint32_t merge_mapping(struct merger *merger, uint32_t id)
{
	if (!id || merger->mappings[id])
		return merger->mappings[id];
	struct profile *profile = merger->profile;
	const struct stream_mapping *from =
		&g_array_index(merger->segment->mappings, struct stream_mapping, id);
	g_autoptr(GString) build_id = g_string_new(NULL);
	for (size_t i = 0; i < from->build_id_size; i++)
		g_string_append_printf(build_id, "%02x", from->build_id[i]);
	const char *slash = from->path[0] == '[' ? NULL : strrchr(from->path, '/');
	bool is_in_kernel = is_kernel_address(from->code_start | from->code_end);
	struct profile_mapping mapping = {
		.code_start = is_in_kernel ? 0 : from->code_start,
		.code_end = is_in_kernel ? 0 : from->code_end,
		.code_file_offset = from->code_file_offset,
		.file_size = from->file_size,
		.file_time = from->file_time,
		.path = profile_intern_string(profile, from->path),
		.module = profile_intern_string(profile, slash ? slash + 1 : from->path),
		.build_id = profile_intern_string(profile, build_id->str),
		.problem = profile_intern_string(profile, from->problem),
		.holds_runtime = *from->runtime != 0,
	};
	return merger->mappings[id] =
		       blob_table_intern(&profile->mappings, &mapping, sizeof(mapping), NULL);
}

static uint32_t make_up_name(struct profile *profile, const struct profile_frame *frame)
{
	if (frame->kind == TRUNCATED)
		return profile_intern_string(profile, TRUNCATED_NAME);
	if (frame->kind == KERNEL || !frame->offset)
		return profile_intern_string(profile,
					     frame->kind == KERNEL ? "[kernel]" : "[unknown]");
	const char *module =
		profile_string(profile, profile_mapping(profile, frame->mapping)->module);
	g_autofree char *name =
		g_strdup_printf("%.255s%s0x%" PRIx64, module, *module ? "+" : "", frame->offset);
	return profile_intern_string(profile, name);
}

static uint32_t merge_name(struct merger *merger, const struct profile_frame *frame, uint32_t id)
{
	if (frame->kind != KERNEL)
		return merge_string(merger, id);
	if (!merger->kernel_names[id]) {
		g_autofree char *name =
			without_kernel_addresses(segment_string(merger->segment, id));
		merger->kernel_names[id] = profile_intern_string(merger->profile, name);
	}
	return merger->kernel_names[id];
}

static uint32_t add_function(struct merger *merger, const struct profile_frame *frame,
			     const struct segment_line *line)
{
	struct profile *profile = merger->profile;
	const struct profile_mapping *mapping = profile_mapping(profile, frame->mapping);
	struct profile_function function = {
		.bare_name =
			merge_name(merger, frame, line->function) ?: make_up_name(profile, frame),
		.path = mapping->path,
		.module = mapping->module,
		.kind = frame->kind,
	};
	if (frame->kind == PROFD__V1__FRAME_KIND__FRAME_KIND_INTERPRETED && line->file)
		function.module = profile_intern_string(
			profile, source_module_of(segment_string(merger->segment, line->file)));
	if (line->function && line->signature) {
		function.signature = merge_name(merger, frame, line->signature);
		function.local_file = merge_string(merger, line->local_file);
		function.folded_count = line->folded_count;
		function.maybe_folded_count = line->maybe_folded_count;
	}
	return namesakes_add(profile, function,
			     frame->kind == KERNEL ? merger->kernel_build : mapping->build_id);
}

static bool have_one_function(const struct segment_line *a, const struct segment_line *b)
{
	return a->function == b->function && a->signature == b->signature && a->file == b->file &&
	       a->local_file == b->local_file && a->folded_count == b->folded_count &&
	       a->maybe_folded_count == b->maybe_folded_count;
}

static uint32_t merge_function(struct merger *merger, const struct profile_frame *frame,
			       const struct segment_line *line)
{
	if (!line->function || !line->signature)
		return add_function(merger, frame, line);
	struct merged_line *last = &merger->by_signature[line->signature];
	if (!have_one_function(&last->line, line) || last->mapping != frame->mapping ||
	    last->kind != frame->kind)
		*last = (struct merged_line){ *line, frame->mapping, frame->kind,
					      add_function(merger, frame, line) };
	return last->function;
}

static uint32_t *first_link(struct merger *merger, uint32_t mapping, uint32_t name)
{
	uint32_t id = key_table_intern(&merger->names, (struct key){ name, mapping }, NULL);
	return ARRAY_ENTRY(merger->first_links, uint32_t, id);
}

static void link_lines(struct merger *merger)
{
	const struct segment *segment = merger->segment;
	g_array_set_size(merger->links, 1);
	for (uint32_t id = 1; id < segment->frames->len; id++) {
		const struct segment_frame *frame = SEGMENT_ENTRY(segment, frame, id);
		for (uint32_t i = frame->first_line; i < frame->first_line + frame->line_count;
		     i++) {
			const struct segment_line *line = SEGMENT_ENTRY(segment, line, i);
			if (!line->signature)
				continue;
			uint32_t *first = first_link(merger, frame->mapping, line->function);
			uint32_t last = g_array_index(merger->links, struct line_link, *first).line;
			if (*first && have_one_function(line, SEGMENT_ENTRY(segment, line, last)))
				continue;
			g_array_append_val(merger->links, ((struct line_link){ i, *first }));
			*first = merger->links->len - 1;
		}
	}
}

static bool is_rare(struct merger *merger, uint32_t kind, const struct segment_line *line,
		    uint64_t samples)
{
	return merger->detail == PROFILE_BRIEF &&
	       kind == PROFD__V1__FRAME_KIND__FRAME_KIND_INTERPRETED && line->file &&
	       !rare_functions_admit(merger->profile, merger->segment, line, samples);
}

/* Also those that a filter or the metric leaves out: a function has one name in all views. */
static void merge_namesakes(struct merger *merger, uint32_t mapping,
			    const struct profile_frame *frame, const struct segment_line *line)
{
	if (!line->signature)
		return;
	if (!merger->links->len)
		link_lines(merger);
	uint32_t *first = first_link(merger, mapping, line->function);
	while (*first) {
		struct line_link link = g_array_index(merger->links, struct line_link, *first);
		const struct segment_line *other = SEGMENT_ENTRY(merger->segment, line, link.line);
		if (!is_rare(merger, frame->kind, other, 0))
			merge_function(merger, frame, other);
		*first = link.next;
	}
}

/* All but the lines. Where there are none, the name will be made up, whatever its source says. */
static void merge_place(struct merger *merger, const struct segment_frame *from,
			struct profile_frame *frame)
{
	bool is_in_kernel = from->kind == KERNEL || is_kernel_address(from->offset);
	*frame =
		(struct profile_frame){ .offset = is_in_kernel ? 0 : from->offset,
					.kind = from->kind,
					.mapping = merge_mapping(merger, from->mapping),
					.source = from->line_count ? MIN(from->source, UINT16_MAX)
								   : 0,
					.traits = (uint16_t)segment_traits(merger->segment, from) };
}

static uint32_t intern_frame(struct merger *merger, const struct segment_frame *from)
{
	/* Line 0 is empty, so it gets a made-up name. */
	bool has_lines = from->line_count && from->kind != TRUNCATED;
	const struct segment_line *lines =
		SEGMENT_ENTRY(merger->segment, line, has_lines ? from->first_line : 0);
	uint32_t count = has_lines ? from->line_count : 1;
	size_t size = sizeof(struct profile_frame) +
		      count * (sizeof(struct profile_line) + sizeof(uint32_t));
	g_byte_array_set_size(merger->scratch, size);

	struct profile_frame *frame = (void *)merger->scratch->data;
	merge_place(merger, from, frame);
	frame->line_count = count;
	for (uint32_t i = 0; i < count; i++) {
		frame->lines[i] = (struct profile_line){
			.function = merge_function(merger, frame, &lines[i]),
			.file = merge_string(merger, lines[i].file),
			.line = lines[i].line,
		};
		merge_namesakes(merger, from->mapping, frame, &lines[i]);
		profile_start_lines(frame)[i] = lines[i].start_line;
	}
	return blob_table_intern(&merger->profile->frames, frame, size, NULL);
}

/* Frame 0 stands in a missing stack, which was truncated for no known cause. */
static uint32_t merge_frame(struct merger *merger, uint32_t id)
{
	static const struct segment_frame missing = { .kind = TRUNCATED };
	if (merger->frames[id])
		return merger->frames[id];
	const struct segment_frame *frame =
		id ? SEGMENT_ENTRY(merger->segment, frame, id) : &missing;
	merger->frame_samples[id] += merger->new_samples;
	if (frame->line_count &&
	    is_rare(merger, frame->kind, SEGMENT_ENTRY(merger->segment, line, frame->first_line),
		    merger->frame_samples[id]))
		return rare_functions_frame(merger->profile);
	return merger->frames[id] = intern_frame(merger, frame);
}

static uint32_t merge_child(struct merger *merger, uint32_t parent, uint32_t stack)
{
	uint32_t frame = merge_frame(merger, SEGMENT_ENTRY(merger->segment, stack, stack)->frame);
	return key_table_intern_child(&merger->profile->stacks, parent, frame);
}

static uint32_t merge_stack(struct merger *merger, uint32_t id)
{
	g_array_set_size(merger->path, 0);
	for (; id && !merger->stacks[id]; id = SEGMENT_ENTRY(merger->segment, stack, id)->parent)
		g_array_append_val(merger->path, id);
	uint32_t merged = merger->stacks[id];
	for (guint i = merger->path->len; i-- > 0;) {
		id = g_array_index(merger->path, uint32_t, i);
		merged = merger->stacks[id] = merge_child(merger, merged, id);
	}
	return merged;
}

/* Without the functions that were inlined into the site. */
static uint32_t merge_site(struct merger *merger, struct stack_site site)
{
	const struct segment_stack *stack = SEGMENT_ENTRY(merger->segment, stack, site.stack);
	struct segment_frame frame = *SEGMENT_ENTRY(merger->segment, frame, stack->frame);
	frame.first_line += site.inlined_below;
	frame.line_count -= site.inlined_below;
	uint32_t parent = merge_stack(merger, stack->parent);
	return key_table_intern_child(&merger->profile->stacks, parent,
				      intern_frame(merger, &frame));
}

static uint32_t merge_thread(struct merger *merger, uint32_t id)
{
	if (merger->threads[id])
		return merger->threads[id];
	struct profile *profile = merger->profile;
	const struct segment_thread *from = SEGMENT_ENTRY(merger->segment, thread, id);
	const struct segment_process *process = segment_process_of(merger->segment, from);
	/* Many threads share this name, so a long one must not be read whole for each. */
	g_autofree char *process_name = g_strndup(process->name, 255);
	struct profile_thread thread = {
		.process_start_time = process->start_time,
		.pid = process->pid,
		.exec_count = process->exec_count,
		.process_name = profile_intern_string(profile, process_name),
		.command = profile_intern_string(profile, process->command),
		.tid = from->tid,
		.holds_tasks = from->holds_tasks,
		.name = profile_intern_string(profile, from->name),
	};
	profile_add_command(profile, thread.pid, thread.command);
	return merger->threads[id] =
		       blob_table_intern(&profile->threads, &thread, sizeof(thread), NULL);
}

/* A brief profile only tells threads from each kind of task. */
static uint32_t merge_kind_of_thread(struct merger *merger, uint32_t id)
{
	const struct segment_thread *from = SEGMENT_ENTRY(merger->segment, thread, id);
	if (!from->holds_tasks)
		return merge_thread(merger, 0);
	struct profile_thread kind = { .name = profile_intern_string(merger->profile, from->name),
				       .holds_tasks = true };
	return blob_table_intern(&merger->profile->threads, &kind, sizeof(kind), NULL);
}

static uint32_t merge_label_set(struct merger *merger, uint32_t id)
{
	const struct segment_label_set *set = SEGMENT_ENTRY(merger->segment, label_set, id);
	if (merger->label_sets[id] || (!set->label_count && !set->span))
		return merger->label_sets[id];
	g_autofree struct profile_label *labels = g_new(struct profile_label, set->label_count + 1);
	size_t count = 0;
	for (; count < set->label_count; count++) {
		const struct segment_label *label =
			SEGMENT_ENTRY(merger->segment, label, set->first_label + count);
		labels[count] = (struct profile_label){ merge_string(merger, label->key),
							merge_string(merger, label->value) };
	}
	if (set->span)
		labels[count++] =
			(struct profile_label){ profile_intern_string(merger->profile, SPAN_LABEL),
						merge_string(merger, set->span) };
	return merger->label_sets[id] = blob_table_intern(&merger->profile->label_sets, labels,
							  count * sizeof(*labels), NULL);
}

static uint32_t merge_wait_object(struct merger *merger, uint32_t id)
{
	if (id && !merger->wait_objects[id])
		merger->wait_objects[id] = profile_intern_wait_object(
			merger->profile, segment_wait_object(merger->segment, id), merger->filter,
			merger->detail == PROFILE_BRIEF);
	return merger->wait_objects[id];
}

/* The profile's stack for what @view shows of @id. Its frames count for @samples in the quality. */
static uint32_t merge_view(struct merger *merger, enum frame_view view, uint32_t id,
			   bool needs_callers, uint64_t samples)
{
	struct profile *profile = merger->profile;
	id = stack_views_find(merger->views, view, id);
	if (id == STACK_ALL_HIDDEN || id == STACK_HIDDEN_BY_NAME) {
		uint32_t stack = id == STACK_ALL_HIDDEN
					 ? profile_add_hidden_stack(profile, view)
					 : key_table_intern_child(
						   &profile->stacks, 0,
						   profile_add_marker(profile, "[hidden frames]"));
		name_coverage_add(profile,
				  profile_frame(profile, profile_stack_frame(profile, stack)), true,
				  samples);
		return stack;
	}
	struct stack_site end = merger->sites ? site_finder_find(merger->sites, id)
					      : (struct stack_site){ .stack = id };
	merger->samples[end.stack] += samples;
	if (!end.stack || !needs_callers)
		return merge_child(merger, 0, end.stack);
	return end.inlined_below ? merge_site(merger, end) : merge_stack(merger, end.stack);
}

uint32_t merger_add(struct merger *merger, const struct stream_sample *sample, struct amount amount)
{
	bool is_brief = merger->detail == PROFILE_BRIEF;
	merger->new_samples = amount.samples;
	struct profile_context context = {
		.thread = is_brief ? merge_kind_of_thread(merger, sample->thread)
				   : merge_thread(merger, sample->thread),
		.label_set = merge_label_set(merger, is_brief ? 0 : sample->label_set),
		.state = sample_state(sample->state, sample->gil),
		.system_call = merge_string(merger, sample->system_call),
		.gil = sample->gil,
		.wait_object = merge_wait_object(merger, sample->wait_object),
	};
	/* Whoever asked for a wait or an allocation is further out. */
	bool needs_callers = !is_brief ||
			     profile_thread(merger->profile, context.thread)->holds_tasks ||
			     merger->profile->metric->events ||
			     context.state >= PROFD__V1__THREAD_STATE__THREAD_STATE_SLEEPING;
	enum frame_view chosen = merger->view;
	bool has_all = merger->views->has_all;
	uint32_t stacks[VIEW_COUNT];
	stacks[chosen] = merge_view(merger, chosen, sample->stack, needs_callers, amount.samples);
	for (enum frame_view view = 0; has_all && view < VIEW_COUNT; view++)
		if (view != chosen)
			stacks[view] = merge_view(merger, view, sample->stack, needs_callers, 0);
	return profile_add_row(merger->profile, &context, stacks[chosen], has_all ? stacks : NULL,
			       amount);
}

static void take_name_coverage(struct merger *merger)
{
	struct profile *profile = merger->profile;
	profile->truncated_samples[0] += merger->samples[0];
	/* Callees come after their callers, so going backwards sums each subtree. */
	for (uint32_t id = merger->segment->stacks->len - 1; id > 0; id--) {
		uint64_t samples = merger->samples[id];
		if (!samples)
			continue;
		const struct segment_stack *stack = SEGMENT_ENTRY(merger->segment, stack, id);
		merger->samples[stack->parent] += samples;
		struct profile_frame frame;
		merge_place(merger, SEGMENT_ENTRY(merger->segment, frame, stack->frame), &frame);
		name_coverage_add(profile, &frame, !stack->parent, samples);
	}
}

void merger_finish(struct merger *merger)
{
	take_name_coverage(merger);
	void *tables[] = {
		merger->strings, merger->kernel_names, merger->mappings, merger->frames,
		merger->stacks,	 merger->label_sets,   merger->threads,	 merger->samples
	};
	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
		g_free(tables[i]);
	g_free(merger->frame_samples);
	g_free(merger->wait_objects);
	g_free(merger->by_signature);
	g_byte_array_unref(merger->scratch);
	g_array_unref(merger->path);
	g_clear_pointer(&merger->sites, site_finder_free);
	key_table_clear(&merger->names);
	g_array_unref(merger->first_links);
	g_array_unref(merger->links);
	stack_views_free(merger->views);
	g_free(merger);
}
