/* Translates a segment's numbers into the profile's, each once and only if a sample uses it. */
#include "analysis/profile/merger.h"

#include "analysis/profile/filter.h"
#include "analysis/profile/frame_merger.h"
#include "analysis/profile/hidden_frames.h"
#include "analysis/profile/name_coverage.h"
#include "analysis/profile/row_views.h"
#include "analysis/profile/sites.h"
#include "analysis/profile/stack_views.h"
#include "analysis/profile/wait_objects.h"

struct merger {
	struct profile *profile;
	struct stack_views *views;
	/* That of the views. */
	const struct segment *segment;
	const struct filter *filter;
	enum profile_detail detail;
	enum frame_view view;
	struct frame_merger *frames;
	/* The profile's numbers, by the segment's; 0 until needed. */
	uint32_t *stacks, *label_sets, *threads, *wait_objects;
	/* By the segment's stack. */
	uint64_t *samples;
	/* Those that are being added. */
	uint64_t new_samples;
	GArray *path;
	/* NULL unless the metric is one of the agent's events. */
	struct site_finder *sites;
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
		.frames = frame_merger_new(profile, segment, detail == PROFILE_BRIEF),
		.stacks = g_new0(uint32_t, segment->stacks->len),
		.label_sets = g_new0(uint32_t, segment->label_sets->len),
		.threads = g_new0(uint32_t, segment->threads->len),
		.wait_objects = g_new0(uint32_t, segment->wait_objects->len),
		.samples = g_new0(uint64_t, segment->stacks->len),
		.path = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
		.sites =
			profile->metric->events && !profile->hits ? site_finder_new(segment) : NULL,
	};
	return merger;
}

static uint32_t merge_child(struct merger *merger, uint32_t parent, uint32_t stack)
{
	uint32_t frame = frame_merger_frame(merger->frames,
					    SEGMENT_ENTRY(merger->segment, stack, stack)->frame,
					    merger->new_samples);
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
				      frame_merger_intern(merger->frames, &frame));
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
		labels[count] =
			(struct profile_label){ frame_merger_string(merger->frames, label->key),
						frame_merger_string(merger->frames, label->value) };
	}
	if (set->span)
		labels[count++] =
			(struct profile_label){ profile_intern_string(merger->profile, SPAN_LABEL),
						frame_merger_string(merger->frames, set->span) };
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

/* A hit's chain ends in the kernel's code that calls a tracepoint's users, if it has several. */
static uint32_t without_dispatcher(const struct segment *segment, uint32_t id)
{
	for (; id; id = SEGMENT_ENTRY(segment, stack, id)->parent) {
		const struct segment_frame *frame =
			SEGMENT_ENTRY(segment, frame, SEGMENT_ENTRY(segment, stack, id)->frame);
		if (frame->kind != PROFD__V1__FRAME_KIND__FRAME_KIND_KERNEL || !frame->line_count)
			break;
		const char *name = segment_string(
			segment,
			SEGMENT_ENTRY(segment, line, frame->first_line + frame->line_count - 1)
				->function);
		if (!g_str_has_prefix(name, "__traceiter_") &&
		    !g_str_has_prefix(name, "perf_trace_"))
			break;
	}
	return id;
}

/* The profile's stack for what @view shows of @id. Its frames count for @samples in the quality. */
static uint32_t merge_view(struct merger *merger, enum frame_view view, uint32_t id,
			   bool needs_callers, uint64_t samples)
{
	struct profile *profile = merger->profile;
	id = stack_views_find(merger->views, view,
			      profile->hits ? without_dispatcher(merger->segment, id) : id);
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
		.system_call = frame_merger_string(merger->frames, sample->system_call),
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
		frame_merger_place(merger->frames,
				   SEGMENT_ENTRY(merger->segment, frame, stack->frame), &frame);
		name_coverage_add(profile, &frame, !stack->parent, samples);
	}
}

void merger_finish(struct merger *merger)
{
	take_name_coverage(merger);
	void *tables[] = { merger->stacks, merger->label_sets, merger->threads,
			   merger->wait_objects, merger->samples };
	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
		g_free(tables[i]);
	g_array_unref(merger->path);
	g_clear_pointer(&merger->sites, site_finder_free);
	frame_merger_free(merger->frames);
	stack_views_free(merger->views);
	g_free(merger);
}
