/* Translates a segment's numbers into a writer's, each at its first use. */
#include "analysis/profile/excerpt.h"

#include "analysis/profile/events.h"
#include "analysis/profile/wait_objects.h"

/* The writer has room for no higher one, and no reader knows this one. */
#define HIGHEST_FRAME_KIND 15u

enum kind {
	STRING,
	MAPPING,
	FRAME,
	STACK,
	LABEL_SET,
	PROCESS,
	THREAD,
	ANONYMOUS,
	TYPE,
	WAIT_OBJECT,
	KIND_COUNT
};

struct excerpt {
	const struct segment *segment;
	struct stream_writer *stream;
	/* Of uint32_t: the writer's numbers by the segment's; 0 until they are needed. */
	GArray *numbers[KIND_COUNT];
	/* A set of a segment's number and its kind: what has changed since it was copied. */
	struct key_table changed;
	GArray *path;
	bool is_for_owner;
	/* NULL keeps all peers. */
	const struct filter *peer_filter;
};

struct excerpt *excerpt_new(const struct segment *segment, struct stream_writer *stream,
			    bool is_for_owner)
{
	struct excerpt *excerpt = g_new(struct excerpt, 1);
	*excerpt = (struct excerpt){ .segment = segment,
				     .stream = stream,
				     .is_for_owner = is_for_owner,
				     .path = g_array_new(FALSE, FALSE, sizeof(uint32_t)) };
	for (size_t i = 0; i < KIND_COUNT; i++)
		excerpt->numbers[i] = g_array_new(FALSE, TRUE, sizeof(uint32_t));
	key_table_init(&excerpt->changed);
	return excerpt;
}

void excerpt_free(struct excerpt *excerpt)
{
	for (size_t i = 0; i < KIND_COUNT; i++)
		g_array_unref(excerpt->numbers[i]);
	key_table_clear(&excerpt->changed);
	g_array_unref(excerpt->path);
	g_free(excerpt);
}

void excerpt_filter_peers(struct excerpt *excerpt, const struct filter *filter)
{
	excerpt->peer_filter = filter;
}

/* Valid until the next call with the same @kind. */
static uint32_t *number_of(struct excerpt *excerpt, enum kind kind, uint32_t id)
{
	return ARRAY_ENTRY(excerpt->numbers[kind], uint32_t, id);
}

static uint32_t copy_string(struct excerpt *excerpt, uint32_t id)
{
	uint32_t *number = number_of(excerpt, STRING, id);
	if (id && !*number)
		*number =
			stream_intern_string(excerpt->stream, segment_string(excerpt->segment, id));
	return *number;
}

static uint32_t write_mapping(struct excerpt *excerpt, uint32_t id)
{
	return stream_define_mapping(excerpt->stream, &g_array_index(excerpt->segment->mappings,
								     struct stream_mapping, id));
}

static uint32_t copy_mapping(struct excerpt *excerpt, uint32_t id)
{
	uint32_t *number = number_of(excerpt, MAPPING, id);
	if (id && !*number)
		*number = write_mapping(excerpt, id);
	return *number;
}

static void write_name(struct excerpt *excerpt, uint32_t id)
{
	const struct segment *segment = excerpt->segment;
	const struct segment_frame *frame = SEGMENT_ENTRY(segment, frame, id);
	g_autofree struct source_line *lines = g_new(struct source_line, frame->line_count);
	for (uint32_t i = 0; i < frame->line_count; i++) {
		const struct segment_line *line =
			SEGMENT_ENTRY(segment, line, frame->first_line + i);
		lines[i] = (struct source_line){
			.function = segment_string(segment, line->function),
			.file = segment_string(segment, line->file),
			.line = line->line,
			.start_line = line->start_line,
			.signature = segment_string(segment, line->signature),
			.local_file = segment_string(segment, line->local_file),
			.folded_count = line->folded_count,
			.maybe_folded_count = line->maybe_folded_count,
			.traits = line->traits,
		};
	}
	stream_name_frame(excerpt->stream, *number_of(excerpt, FRAME, id), frame->source, lines,
			  frame->line_count);
}

static bool is_hidden(const struct excerpt *excerpt, uint32_t frame)
{
	return excerpt->is_for_owner && SEGMENT_ENTRY(excerpt->segment, frame, frame)->kind ==
						PROFD__V1__FRAME_KIND__FRAME_KIND_KERNEL;
}

static uint32_t write_hidden_frame(struct excerpt *excerpt, const struct segment_frame *frame)
{
	bool is_new;
	uint32_t number = stream_intern_frame(excerpt->stream, frame->kind,
					      copy_mapping(excerpt, frame->mapping), 0, &is_new);
	if (is_new)
		stream_name_frame(excerpt->stream, number, NAME_FROM_SYMBOL_TABLE,
				  &(struct source_line){ .function = "[kernel]" }, 1);
	return number;
}

static uint32_t copy_frame(struct excerpt *excerpt, uint32_t id)
{
	if (is_hidden(excerpt, id))
		return write_hidden_frame(excerpt, SEGMENT_ENTRY(excerpt->segment, frame, id));
	uint32_t number = *number_of(excerpt, FRAME, id);
	if (number)
		return number;
	const struct segment_frame *frame = SEGMENT_ENTRY(excerpt->segment, frame, id);
	Profd__V1__FrameKind kind = MIN((uint32_t)frame->kind, HIGHEST_FRAME_KIND);
	bool is_new;
	number = stream_intern_frame(excerpt->stream, kind, copy_mapping(excerpt, frame->mapping),
				     frame->offset, &is_new);
	/* Two frames at one place may have two names, so the second gets a mapping of its own. */
	if (!is_new)
		number = stream_intern_frame(excerpt->stream, kind,
					     write_mapping(excerpt, frame->mapping), frame->offset,
					     &is_new);
	*number_of(excerpt, FRAME, id) = number;
	if (frame->line_count)
		write_name(excerpt, id);
	return number;
}

static uint32_t copy_stack(struct excerpt *excerpt, uint32_t id)
{
	const struct segment_stack *stacks = SEGMENT_ENTRY(excerpt->segment, stack, 0);
	g_array_set_size(excerpt->path, 0);
	for (; id && !*number_of(excerpt, STACK, id); id = stacks[id].parent)
		g_array_append_val(excerpt->path, id);
	uint32_t number = *number_of(excerpt, STACK, id);
	for (guint i = excerpt->path->len; i-- > 0;) {
		id = g_array_index(excerpt->path, uint32_t, i);
		if (!is_hidden(excerpt, stacks[id].frame) ||
		    !is_hidden(excerpt, stacks[stacks[id].parent].frame))
			number = stream_intern_stack(excerpt->stream, number,
						     copy_frame(excerpt, stacks[id].frame));
		*number_of(excerpt, STACK, id) = number;
	}
	return number;
}

static uint32_t copy_label_set(struct excerpt *excerpt, uint32_t id)
{
	uint32_t *number = number_of(excerpt, LABEL_SET, id);
	if (!id || *number)
		return *number;
	const struct segment_label_set *set = SEGMENT_ENTRY(excerpt->segment, label_set, id);
	g_autofree uint32_t *keys = g_new(uint32_t, set->label_count + 1);
	g_autofree uint32_t *values = g_new(uint32_t, set->label_count + 1);
	for (uint32_t i = 0; i < set->label_count; i++) {
		const struct segment_label *label =
			SEGMENT_ENTRY(excerpt->segment, label, set->first_label + i);
		keys[i] = copy_string(excerpt, label->key);
		values[i] = copy_string(excerpt, label->value);
	}
	return *number = stream_intern_label_set(excerpt->stream, keys, values, set->label_count,
						 copy_string(excerpt, set->span));
}

static uint32_t write_process(struct excerpt *excerpt, uint32_t id)
{
	struct stream_process process = segment_describe_process(excerpt->segment, id);
	if (excerpt->is_for_owner)
		process = (struct stream_process){ .pid = process.pid,
						   .exec_count = process.exec_count,
						   .start_time = process.start_time,
						   .name = process.name };
	uint32_t *number = number_of(excerpt, PROCESS, id);
	return *number = stream_define_process(excerpt->stream, *number, &process);
}

static uint32_t copy_process(struct excerpt *excerpt, uint32_t id)
{
	return id ? *number_of(excerpt, PROCESS, id) ?: write_process(excerpt, id) : 0;
}

static uint32_t write_thread(struct excerpt *excerpt, uint32_t id)
{
	const struct segment_thread *from = SEGMENT_ENTRY(excerpt->segment, thread, id);
	struct stream_thread thread = { copy_process(excerpt, from->process), from->tid, from->name,
					from->holds_tasks };
	uint32_t *number = number_of(excerpt, THREAD, id);
	return *number = stream_define_thread(excerpt->stream, *number, &thread);
}

uint32_t excerpt_thread(struct excerpt *excerpt, uint32_t id)
{
	return id ? *number_of(excerpt, THREAD, id) ?: write_thread(excerpt, id) : 0;
}

uint32_t excerpt_anonymous_thread(struct excerpt *excerpt, uint32_t thread)
{
	uint32_t process = SEGMENT_ENTRY(excerpt->segment, thread, thread)->process;
	uint32_t *number = number_of(excerpt, ANONYMOUS, process);
	if (!*number)
		*number = stream_define_thread(
			excerpt->stream, 0,
			&(struct stream_thread){ .process = copy_process(excerpt, process) });
	return *number;
}

static uint32_t write_wait_object(struct excerpt *excerpt, uint32_t id)
{
	struct stream_wait_object object = wait_object_filtered(
		segment_wait_object(excerpt->segment, id), excerpt->peer_filter);
	if (excerpt->is_for_owner) {
		object.peer = "";
		object.peer_pid = 0;
	}
	uint32_t *number = number_of(excerpt, WAIT_OBJECT, id);
	return *number = stream_define_wait_object(excerpt->stream, *number, &object);
}

static uint32_t copy_wait_object(struct excerpt *excerpt, uint32_t id)
{
	return id ? *number_of(excerpt, WAIT_OBJECT, id) ?: write_wait_object(excerpt, id) : 0;
}

struct stream_sample excerpt_copy_sample(struct excerpt *excerpt,
					 const struct stream_sample *sample)
{
	struct stream_sample copy = *sample;
	copy.thread = excerpt_thread(excerpt, sample->thread);
	copy.stack = copy_stack(excerpt, sample->stack);
	copy.label_set = copy_label_set(excerpt, sample->label_set);
	copy.system_call = copy_string(excerpt, sample->system_call);
	copy.wait_object = copy_wait_object(excerpt, sample->wait_object);
	return copy;
}

void excerpt_add_sample(struct excerpt *excerpt, const struct stream_sample *sample)
{
	struct stream_sample copy = excerpt_copy_sample(excerpt, sample);
	stream_add_sample(excerpt->stream, &copy);
}

void excerpt_add_kernel_count(struct excerpt *excerpt, Profd__V1__KernelCount count)
{
	count.system_call = copy_string(excerpt, count.system_call);
	stream_add_kernel_count(excerpt->stream, &count);
}

struct wake_entry excerpt_copy_wake_entry(struct excerpt *excerpt, const struct wake_entry *entry)
{
	struct wake_entry copy = *entry;
	copy.sample = excerpt_copy_sample(excerpt, &entry->sample);
	copy.waker.thread = excerpt_thread(excerpt, entry->waker.thread);
	copy.waker.label_set = copy_label_set(excerpt, entry->waker.label_set);
	copy.waker.name = copy_string(excerpt, entry->waker.name);
	return copy;
}

void excerpt_add_wake_entry(struct excerpt *excerpt, const struct wake_entry *entry)
{
	struct wake_entry copy = excerpt_copy_wake_entry(excerpt, entry);
	stream_add_wake_entry(excerpt->stream, &copy);
}

void excerpt_add_event_as(struct excerpt *excerpt, const struct stream_event *event,
			  uint32_t thread)
{
	const struct stream_event_type *type = segment_event_type(excerpt->segment, event->type);
	uint32_t *type_number = number_of(excerpt, TYPE, event->type);
	if (!*type_number)
		*type_number = stream_intern_event_type(excerpt->stream, type);
	struct stream_event copy = *event;
	copy.type = *type_number;
	copy.thread = thread;
	copy.label_set = copy_label_set(excerpt, event->label_set);
	for (size_t i = 0; i < type->field_count; i++) {
		Profd__V1__FieldType field = type->fields[i].type;
		if (field == FIELD_TYPE(STRING) || field == FIELD_TYPE(NAME))
			copy.fields[i] = copy_string(excerpt, event->fields[i]);
		else if (field == FIELD_TYPE(STACK))
			copy.fields[i] = copy_stack(excerpt, event->fields[i]);
	}
	stream_add_event(excerpt->stream, &copy);
}

void excerpt_add_event(struct excerpt *excerpt, const struct stream_event *event)
{
	excerpt_add_event_as(excerpt, event, excerpt_thread(excerpt, event->thread));
}

static void note_change(struct excerpt *excerpt, enum kind kind, uint32_t id)
{
	if (*number_of(excerpt, kind, id))
		key_table_intern(&excerpt->changed, (struct key){ id, kind }, NULL);
}

void excerpt_follow(struct excerpt *excerpt, const Profd__V1__Packet *packet)
{
	if (packet->kind_case == PROFD__V1__PACKET__KIND_NAMES)
		for (size_t i = 0; i < packet->names->n_frames; i++)
			note_change(excerpt, FRAME, packet->names->frames[i]);
	if (packet->kind_case != PROFD__V1__PACKET__KIND_DEFINITIONS)
		return;
	for (size_t i = 0; i < packet->definitions->n_processes; i++)
		note_change(excerpt, PROCESS, packet->definitions->processes[i]->id);
	for (size_t i = 0; i < packet->definitions->n_threads; i++)
		note_change(excerpt, THREAD, packet->definitions->threads[i]->id);
	for (size_t i = 0; i < packet->definitions->n_wait_objects; i++)
		note_change(excerpt, WAIT_OBJECT, packet->definitions->wait_objects[i]->id);
}

void excerpt_catch_up(struct excerpt *excerpt)
{
	if (!excerpt->changed.count)
		return;
	for (uint32_t i = 1; i <= excerpt->changed.count; i++) {
		struct key change = excerpt->changed.keys[i];
		if (change.narrow == FRAME)
			write_name(excerpt, change.wide);
		else if (change.narrow == PROCESS)
			write_process(excerpt, change.wide);
		else if (change.narrow == WAIT_OBJECT)
			write_wait_object(excerpt, change.wide);
		else
			write_thread(excerpt, change.wide);
	}
	key_table_clear(&excerpt->changed);
	key_table_init(&excerpt->changed);
}
