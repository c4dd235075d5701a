/* Checks a stream's definitions and names, and keeps them. */
#include "analysis/profile/segment.h"

#include <string.h>

#include "proto/hit_batch.h"
#include "proto/stream_format.h"
#include "proto/wake_batch.h"

#define UNDEFINED(what) "a packet uses " what " that was never defined"
#define UNEVEN "a packet's columns differ in length"
/* Threads may be renamed without end, so short text counts towards no limit. */
#define SHORT_TEXT 64

static GArray *array_with_none(const void *none, size_t size)
{
	return g_array_append_vals(g_array_new(FALSE, TRUE, size), none, 1);
}

#define ARRAY_WITH_NONE(type, ...) \
	array_with_none(&(struct type){ __VA_ARGS__ }, sizeof(struct type))

#define LONGEST_COMMAND 4096

struct segment *segment_new(void)
{
	struct segment *segment = g_new(struct segment, 1);
	*segment = (struct segment){
		.strings = g_ptr_array_new(),
		.mappings =
			ARRAY_WITH_NONE(stream_mapping, .path = "", .problem = "", .runtime = ""),
		.frames = ARRAY_WITH_NONE(segment_frame, 0),
		.lines = ARRAY_WITH_NONE(segment_line, 0),
		.stacks = ARRAY_WITH_NONE(segment_stack, .is_truncated = true),
		.labels = ARRAY_WITH_NONE(segment_label, 0),
		.label_sets = ARRAY_WITH_NONE(segment_label_set, 0),
		.processes = ARRAY_WITH_NONE(segment_process, .name = "", .command = ""),
		.threads = ARRAY_WITH_NONE(segment_thread, .name = ""),
		.event_types = ARRAY_WITH_NONE(stream_event_type, .name = "", .group = ""),
		.wait_objects = ARRAY_WITH_NONE(stream_wait_object, .text = "", .peer = ""),
		.text = g_string_chunk_new(16384),
	};
	g_ptr_array_add(segment->strings, "");
	return segment;
}

void segment_free(struct segment *segment)
{
	GArray *arrays[] = { segment->mappings,	   segment->frames,  segment->lines,
			     segment->stacks,	   segment->labels,  segment->label_sets,
			     segment->processes,   segment->threads, segment->event_types,
			     segment->wait_objects };
	for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
		g_array_unref(arrays[i]);
	g_ptr_array_unref(segment->strings);
	g_clear_pointer(&segment->arguments, g_ptr_array_unref);
	g_string_chunk_free(segment->text);
	g_free(segment);
}

void segment_keep_arguments(struct segment *segment)
{
	if (!segment->arguments)
		segment->arguments = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
}

struct stream_process segment_describe_process(const struct segment *segment, uint32_t id)
{
	const struct segment_process *process =
		&g_array_index(segment->processes, struct segment_process, id);
	const GPtrArray *arguments = segment->arguments;
	return (struct stream_process){
		.pid = process->pid,
		.parent_pid = process->parent_pid,
		.exec_count = process->exec_count,
		.start_time = process->start_time,
		.name = process->name,
		.arguments = arguments && id < arguments->len ? arguments->pdata[id] : NULL,
	};
}

static char *keep_bytes(struct segment *segment, const void *bytes, size_t size)
{
	segment->long_text_size += size > SHORT_TEXT ? size : 0;
	return g_string_chunk_insert_len(segment->text, bytes, (gssize)size);
}

static char *keep_text(struct segment *segment, const char *text)
{
	g_autofree char *valid = g_utf8_make_valid(text, -1);
	return keep_bytes(segment, valid, strlen(valid));
}

static void add_mapping(struct segment *segment, const Profd__V1__Mapping *message)
{
	struct stream_mapping mapping = {
		.path = keep_text(segment, message->path),
		.build_id_size = message->build_id.len,
		.code_start = message->code_start,
		.code_end = message->code_end,
		.code_file_offset = message->code_file_offset,
		.file_size = message->file_size,
		.file_time = message->file_time,
		.problem = keep_text(segment, message->problem),
		.runtime = keep_text(segment, message->runtime),
	};
	if (mapping.build_id_size)
		mapping.build_id = (uint8_t *)keep_bytes(segment, message->build_id.data,
							 mapping.build_id_size);
	g_array_append_val(segment->mappings, mapping);
}

static const char *add_frames(struct segment *segment, const Profd__V1__Definitions *message)
{
	size_t count = message->n_frame_kinds;
	if (message->n_frame_mappings != count || message->n_frame_offsets != count)
		return UNEVEN;
	for (size_t i = 0; i < count; i++) {
		struct segment_frame frame = { .offset = message->frame_offsets[i],
					       .kind = message->frame_kinds[i],
					       .mapping = message->frame_mappings[i] };
		if (frame.mapping >= segment->mappings->len)
			return UNDEFINED("a mapping");
		g_array_append_val(segment->frames, frame);
	}
	return NULL;
}

static const char *add_stacks(struct segment *segment, const Profd__V1__Definitions *message)
{
	size_t count = message->n_stack_frames;
	if (message->n_stack_parent_distances != count)
		return UNEVEN;
	uint32_t id = segment->stacks->len;
	g_array_set_size(segment->stacks, id + count);
	struct segment_stack *stacks = SEGMENT_ENTRY(segment, stack, 0);
	for (size_t i = 0; i < count; i++, id++) {
		uint32_t frame = message->stack_frames[i];
		uint32_t distance = message->stack_parent_distances[i];
		if (!frame || frame >= segment->frames->len)
			return UNDEFINED("a frame");
		if (!distance || distance > id)
			return UNDEFINED("a calling stack");
		uint32_t parent = id - distance;
		bool is_truncated = parent ? stacks[parent].is_truncated
					   : SEGMENT_ENTRY(segment, frame, frame)->kind ==
						     PROFD__V1__FRAME_KIND__FRAME_KIND_TRUNCATED;
		stacks[id] = (struct segment_stack){ parent, frame, stacks[parent].depth + 1,
						     is_truncated };
		if (stacks[id].depth > STREAM_MAX_STACK_DEPTH)
			return "a stack is deeper than the limit of 131,072 frames";
	}
	return NULL;
}

static const char *add_label_set(struct segment *segment, const Profd__V1__LabelSet *message)
{
	if (message->n_keys != message->n_values)
		return UNEVEN;
	if (message->n_keys > STREAM_MAX_LABELS)
		return "a label set passes the limit of 256 labels";
	if (message->span >= segment->strings->len)
		return UNDEFINED("a string");
	struct segment_label_set set = { .first_label = segment->labels->len,
					 .label_count = message->n_keys,
					 .span = message->span };
	for (size_t i = 0; i < message->n_keys; i++) {
		struct segment_label label = { message->keys[i], message->values[i] };
		if (MAX(label.key, label.value) >= segment->strings->len)
			return UNDEFINED("a string");
		g_array_append_val(segment->labels, label);
	}
	g_array_append_val(segment->label_sets, set);
	return NULL;
}

/* Whether @id is that of an earlier entry or of the next one, for which it makes room. */
static bool claim(GArray *array, uint32_t id)
{
	if (id == array->len)
		g_array_set_size(array, id + 1);
	return id && id < array->len;
}

static const char *keep_command(struct segment *segment, const Profd__V1__Process *message)
{
	if (!segment->keeps_commands)
		return "";
	g_autoptr(GString) command = g_string_new(NULL);
	for (size_t i = 0; i < message->n_arguments; i++)
		g_string_append_printf(command, "%s%s", i ? " " : "", message->arguments[i]);
	return keep_text(segment, g_string_truncate(command, LONGEST_COMMAND)->str);
}

static void keep_arguments(GPtrArray *all, const Profd__V1__Process *message)
{
	char **arguments = g_new0(char *, message->n_arguments + 1);
	for (size_t i = 0; i < message->n_arguments; i++)
		arguments[i] = g_strdup(message->arguments[i]);
	g_ptr_array_set_size(all, (gint)MAX(all->len, message->id + 1));
	g_strfreev(all->pdata[message->id]);
	all->pdata[message->id] = arguments;
}

static const char *add_process(struct segment *segment, const Profd__V1__Process *message)
{
	if (!claim(segment->processes, message->id))
		return "a process's number is out of order";
	g_array_index(segment->processes, struct segment_process, message->id) =
		(struct segment_process){ message->start_time,
					  message->pid,
					  message->parent_pid,
					  message->exec_count,
					  keep_text(segment, message->name),
					  keep_command(segment, message) };
	if (segment->arguments)
		keep_arguments(segment->arguments, message);
	return NULL;
}

static const char *add_thread(struct segment *segment, const Profd__V1__Thread *message)
{
	if (message->process >= segment->processes->len)
		return UNDEFINED("a process");
	if (!claim(segment->threads, message->id))
		return "a thread's number is out of order";
	*SEGMENT_ENTRY(segment, thread, message->id) =
		(struct segment_thread){ .process = message->process,
					 .tid = message->tid,
					 .holds_tasks = message->holds_tasks,
					 .name = keep_text(segment, message->name) };
	return NULL;
}

static const char *add_wait_object(struct segment *segment, const Profd__V1__WaitObject *message)
{
	if (!claim(segment->wait_objects, message->id))
		return "a wait object's number is out of order";
	g_array_index(segment->wait_objects, struct stream_wait_object, message->id) =
		(struct stream_wait_object){ .kind = message->kind,
					     .is_uncertain = message->is_uncertain,
					     .address = message->address,
					     .text = keep_text(segment, message->text),
					     .peer = keep_text(segment, message->peer),
					     .peer_pid = message->peer_pid };
	return NULL;
}

static const char *add_event_type(struct segment *segment, const Profd__V1__EventType *message)
{
	if (message->n_fields > STREAM_MAX_FIELDS)
		return "an event passes the limit of 16 fields";
	if (segment->event_types->len > STREAM_MAX_EVENT_TYPES)
		return "it passes the limit of 65,536 event types between two resets";
	struct stream_event_type type = { .name = keep_text(segment, message->name),
					  .group = keep_text(segment, message->group),
					  .field_count = message->n_fields };
	for (size_t i = 0; i < message->n_fields; i++) {
		const Profd__V1__EventField *field = message->fields[i];
		type.fields[i] =
			(struct stream_field){ keep_text(segment, field->name), field->type,
					       keep_text(segment, field->space) };
	}
	g_array_append_val(segment->event_types, type);
	return NULL;
}

static const char *check_size(const struct segment *segment)
{
	const guint lengths[] = { segment->strings->len,    segment->mappings->len,
				  segment->frames->len,	    segment->lines->len,
				  segment->stacks->len,	    segment->labels->len,
				  segment->label_sets->len, segment->processes->len,
				  segment->threads->len,    segment->wait_objects->len };
	for (size_t i = 0; i < G_N_ELEMENTS(lengths); i++)
		if (lengths[i] > STREAM_MAX_DEFINITIONS)
			return "it passes the limit of 67,108,864 definitions between two resets";
	if (segment->long_text_size > STREAM_MAX_SEGMENT_TEXT)
		return "it passes the limit of 256 MiB of text between two resets";
	return NULL;
}

const char *segment_define(struct segment *segment, const Profd__V1__Definitions *definitions)
{
	for (size_t i = 0; i < definitions->n_strings; i++)
		g_ptr_array_add(segment->strings, keep_text(segment, definitions->strings[i]));
	for (size_t i = 0; i < definitions->n_mappings; i++)
		add_mapping(segment, definitions->mappings[i]);
	const char *fault = add_frames(segment, definitions) ?: add_stacks(segment, definitions);
	for (size_t i = 0; !fault && i < definitions->n_label_sets; i++)
		fault = add_label_set(segment, definitions->label_sets[i]);
	for (size_t i = 0; !fault && i < definitions->n_processes; i++)
		fault = add_process(segment, definitions->processes[i]);
	for (size_t i = 0; !fault && i < definitions->n_threads; i++)
		fault = add_thread(segment, definitions->threads[i]);
	for (size_t i = 0; !fault && i < definitions->n_event_types; i++)
		fault = add_event_type(segment, definitions->event_types[i]);
	for (size_t i = 0; !fault && i < definitions->n_wait_objects; i++)
		fault = add_wait_object(segment, definitions->wait_objects[i]);
	return fault ?: check_size(segment);
}

/* From a column that may be empty. */
#define OPTIONAL(names, column, i) ((names)->n_##column ? (names)->column[i] : 0)

const char *segment_name(struct segment *segment, const Profd__V1__Names *names)
{
	size_t line_count = names->n_functions;
	if (names->n_sources != names->n_frames || names->n_depths != names->n_frames ||
	    names->n_files != line_count || names->n_lines != line_count)
		return UNEVEN;
	const size_t optional[] = { names->n_start_lines,	  names->n_signatures,
				    names->n_local_files,	  names->n_folded_counts,
				    names->n_maybe_folded_counts, names->n_traits };
	for (size_t i = 0; i < G_N_ELEMENTS(optional); i++)
		if (optional[i] && optional[i] != line_count)
			return UNEVEN;

	uint32_t next = segment->lines->len;
	for (size_t i = 0; i < line_count; i++) {
		struct segment_line line = {
			.function = names->functions[i],
			.file = names->files[i],
			.line = names->lines[i],
			.start_line = OPTIONAL(names, start_lines, i),
			.signature = OPTIONAL(names, signatures, i),
			.local_file = OPTIONAL(names, local_files, i),
			.folded_count = OPTIONAL(names, folded_counts, i),
			.maybe_folded_count = OPTIONAL(names, maybe_folded_counts, i),
			.traits = OPTIONAL(names, traits, i),
		};
		if (MAX(line.function, line.file) >= segment->strings->len ||
		    MAX(line.signature, line.local_file) >= segment->strings->len)
			return UNDEFINED("a string");
		g_array_append_val(segment->lines, line);
	}
	for (size_t i = 0; i < names->n_frames; i++) {
		if (!names->frames[i] || names->frames[i] >= segment->frames->len)
			return UNDEFINED("a frame");
		if (names->depths[i] > STREAM_MAX_INLINE_DEPTH)
			return "a frame passes the limit of 1,024 inlined functions";
		if (names->depths[i] > segment->lines->len - next)
			return UNEVEN;
		struct segment_frame *frame = SEGMENT_ENTRY(segment, frame, names->frames[i]);
		frame->source = (enum name_source)names->sources[i];
		frame->first_line = next;
		frame->line_count = names->depths[i];
		next += frame->line_count;
	}
	return next == segment->lines->len ? check_size(segment) : UNEVEN;
}

const char *segment_check_sample(const struct segment *segment, const struct stream_sample *sample)
{
	if (sample->stack >= segment->stacks->len)
		return UNDEFINED("a stack");
	if (sample->thread >= segment->threads->len)
		return UNDEFINED("a thread");
	if (sample->label_set >= segment->label_sets->len)
		return UNDEFINED("a label set");
	if (sample->wait_object >= segment->wait_objects->len)
		return UNDEFINED("a wait object");
	if (sample->system_call >= segment->strings->len)
		return UNDEFINED("a string");
	return NULL;
}

static const char *check_hit(const struct segment *segment, const struct stream_sample *hit,
			     size_t event_count)
{
	return hit->kernel_event && hit->kernel_event <= event_count
		       ? segment_check_sample(segment, hit)
		       : UNDEFINED("a kernel event");
}

const char *segment_check_hits(const struct segment *segment, const Profd__V1__HitBatch *batch,
			       size_t event_count)
{
	struct sample_cursor cursor;
	const char *fault = hit_cursor_start(&cursor, batch) ? NULL : UNEVEN;
	while (!fault && sample_cursor_step(&cursor))
		fault = check_hit(segment, &cursor.sample, event_count);
	for (size_t i = 0; !fault && i < batch->n_counts; i++) {
		struct stream_sample counted = { .kernel_event = batch->counts[i]->kernel_event,
						 .system_call = batch->counts[i]->system_call };
		fault = check_hit(segment, &counted, event_count);
	}
	return fault;
}

const char *segment_check_wakes(const struct segment *segment, const Profd__V1__WakeBatch *batch)
{
	struct wake_cursor cursor;
	const char *fault = wake_cursor_start(&cursor, batch) ? NULL : UNEVEN;
	while (!fault && wake_cursor_step(&cursor)) {
		struct stream_waker waker = cursor.entry.waker;
		fault = segment_check_sample(segment, &cursor.entry.sample)
				?: segment_check_sample(
					   segment,
					   &(struct stream_sample){ .thread = waker.thread,
								    .label_set = waker.label_set,
								    .system_call = waker.name });
	}
	return fault;
}
