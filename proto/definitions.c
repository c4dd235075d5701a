/* Interns strings, frames and label sets, and turns new definitions into a packet. */
#include "proto/definitions.h"

#include <string.h>

#include "proto/stream_format.h"

#define CUT_MARK "..."
/* A frame's narrow key is its mapping above its kind. */
#define KIND_BITS 4
/* A tag and a varint. */
#define FIELD_OVERHEAD 8

void definitions_init(struct definitions *definitions)
{
	*definitions = (struct definitions){
		.mappings = g_ptr_array_new(),
		.processes = g_ptr_array_new(),
		.threads = g_ptr_array_new(),
		.event_types = g_ptr_array_new(),
		.wait_objects = g_ptr_array_new(),
		.memory = g_ptr_array_new_with_free_func(g_free),
	};
	blob_table_init(&definitions->strings);
	blob_table_init(&definitions->label_sets);
	blob_table_init(&definitions->event_type_keys);
	key_table_init(&definitions->frames);
	key_table_init(&definitions->stacks);
}

void definitions_clear(struct definitions *definitions)
{
	blob_table_clear(&definitions->strings);
	blob_table_clear(&definitions->label_sets);
	blob_table_clear(&definitions->event_type_keys);
	key_table_clear(&definitions->frames);
	key_table_clear(&definitions->stacks);
	g_ptr_array_unref(definitions->mappings);
	g_ptr_array_unref(definitions->processes);
	g_ptr_array_unref(definitions->threads);
	g_ptr_array_unref(definitions->event_types);
	g_ptr_array_unref(definitions->wait_objects);
	g_ptr_array_unref(definitions->memory);
}

char *definitions_clean_text(const char *text)
{
	if (!text)
		return g_strdup("");
	if (strnlen(text, STREAM_MAX_TEXT_SIZE + 1) <= STREAM_MAX_TEXT_SIZE)
		return g_utf8_make_valid(text, -1);
	g_autofree char *start = g_utf8_make_valid(text, STREAM_MAX_TEXT_SIZE - strlen(CUT_MARK));
	return g_strconcat(start, CUT_MARK, NULL);
}

/* Frees @memory after the next packet. */
static void *hold(struct definitions *definitions, void *memory)
{
	g_ptr_array_add(definitions->memory, memory);
	return memory;
}

static char *hold_text(struct definitions *definitions, const char *text)
{
	return hold(definitions, definitions_clean_text(text));
}

static void queue(struct definitions *definitions, GPtrArray *list, const ProtobufCMessage *message)
{
	g_ptr_array_add(list,
			hold(definitions, g_memdup2(message, message->descriptor->sizeof_message)));
	definitions->waiting_bytes += protobuf_c_message_get_packed_size(message) + FIELD_OVERHEAD;
}

uint32_t definitions_intern_string(struct definitions *definitions, const char *text)
{
	if (!text || !*text)
		return 0;
	g_autofree char *clean = NULL;
	size_t size = strlen(text);
	if (size > STREAM_MAX_TEXT_SIZE || !g_utf8_validate_len(text, size, NULL)) {
		text = clean = definitions_clean_text(text);
		size = strlen(text);
	}
	bool is_new;
	uint32_t id = blob_table_intern(&definitions->strings, text, size, &is_new);
	if (is_new)
		definitions->waiting_bytes += size + FIELD_OVERHEAD;
	return id;
}

uint32_t definitions_intern_frame(struct definitions *definitions, Profd__V1__FrameKind kind,
				  uint32_t mapping, uint64_t offset, bool *is_new)
{
	return key_table_intern(&definitions->frames,
				(struct key){ offset, mapping << KIND_BITS | kind }, is_new);
}

uint32_t definitions_intern_label_set(struct definitions *definitions, const uint32_t *keys,
				      const uint32_t *values, size_t count, uint32_t span)
{
	if (!count && !span)
		return 0;
	/* The span, the keys, then the values. */
	size_t length = 1 + 2 * count;
	g_autofree uint32_t *numbers = g_new(uint32_t, length);
	numbers[0] = span;
	for (size_t i = 0; i < count; i++) {
		numbers[1 + i] = keys[i];
		numbers[1 + count + i] = values[i];
	}
	bool is_new;
	uint32_t id = blob_table_intern(&definitions->label_sets, numbers,
					length * sizeof(*numbers), &is_new);
	if (is_new)
		definitions->waiting_bytes += (length + 2) * FIELD_OVERHEAD;
	return id;
}

uint32_t definitions_intern_event_type(struct definitions *definitions,
				       const struct stream_event_type *type, bool *is_new)
{
	Profd__V1__EventType message = PROFD__V1__EVENT_TYPE__INIT;
	message.name = hold_text(definitions, type->name);
	message.group = hold_text(definitions, type->group);
	message.n_fields = type->field_count;
	message.fields = hold(definitions, g_new(Profd__V1__EventField *, type->field_count));
	for (size_t i = 0; i < type->field_count; i++) {
		Profd__V1__EventField *field = hold(definitions, g_new(Profd__V1__EventField, 1));
		profd__v1__event_field__init(field);
		field->name = hold_text(definitions, type->fields[i].name);
		field->type = type->fields[i].type;
		field->space = hold_text(definitions, type->fields[i].space);
		message.fields[i] = field;
	}
	size_t size = profd__v1__event_type__get_packed_size(&message);
	g_autofree uint8_t *key = g_malloc(size + 1);
	profd__v1__event_type__pack(&message, key);
	uint32_t id = blob_table_intern(&definitions->event_type_keys, key, size, is_new);
	if (*is_new)
		queue(definitions, definitions->event_types, &message.base);
	else /* So that the memory of the message goes with the next packet. */
		definitions->waiting_bytes += size;
	return id;
}

uint32_t definitions_add_mapping(struct definitions *definitions,
				 const struct stream_mapping *mapping)
{
	Profd__V1__Mapping message = PROFD__V1__MAPPING__INIT;
	message.path = hold_text(definitions, mapping->path);
	message.build_id.len = MIN(mapping->build_id_size, STREAM_MAX_TEXT_SIZE);
	message.build_id.data =
		hold(definitions, g_memdup2(mapping->build_id, message.build_id.len));
	message.code_start = mapping->code_start;
	message.code_end = mapping->code_end;
	message.code_file_offset = mapping->code_file_offset;
	message.file_size = mapping->file_size;
	message.file_time = mapping->file_time;
	message.problem = hold_text(definitions, mapping->problem);
	message.runtime = hold_text(definitions, mapping->runtime);
	queue(definitions, definitions->mappings, &message.base);
	return ++definitions->mapping_count;
}

uint32_t definitions_add_process(struct definitions *definitions, uint32_t id,
				 const struct stream_process *process)
{
	Profd__V1__Process message = PROFD__V1__PROCESS__INIT;
	message.id = id ? id : ++definitions->process_count;
	message.pid = process->pid;
	message.start_time = process->start_time;
	message.exec_count = process->exec_count;
	message.parent_pid = process->parent_pid;
	message.name = hold_text(definitions, process->name);

	size_t count = 0;
	for (size_t size = 0;
	     process->arguments && process->arguments[count] && size < STREAM_MAX_TEXT_SIZE;
	     count++)
		size += strlen(process->arguments[count]) + 1;
	message.n_arguments = count + (count && process->arguments[count]);
	message.arguments = hold(definitions, g_new(char *, count + 1));
	message.arguments[count] = (char *)CUT_MARK;
	for (size_t i = 0; i < count; i++)
		message.arguments[i] = hold_text(definitions, process->arguments[i]);
	queue(definitions, definitions->processes, &message.base);
	return message.id;
}

uint32_t definitions_add_thread(struct definitions *definitions, uint32_t id,
				const struct stream_thread *thread)
{
	Profd__V1__Thread message = PROFD__V1__THREAD__INIT;
	message.id = id ? id : ++definitions->thread_count;
	message.process = thread->process;
	message.tid = thread->tid;
	message.name = hold_text(definitions, thread->name);
	message.holds_tasks = thread->holds_tasks;
	queue(definitions, definitions->threads, &message.base);
	return message.id;
}

uint32_t definitions_add_wait_object(struct definitions *definitions, uint32_t id,
				     const struct stream_wait_object *object)
{
	Profd__V1__WaitObject message = PROFD__V1__WAIT_OBJECT__INIT;
	message.id = id ? id : ++definitions->wait_object_count;
	message.kind = object->kind;
	message.address = object->address;
	message.text = hold_text(definitions, object->text);
	message.peer = hold_text(definitions, object->peer);
	message.peer_pid = object->peer_pid;
	message.is_uncertain = object->is_uncertain;
	queue(definitions, definitions->wait_objects, &message.base);
	return message.id;
}

static void take_strings(struct definitions *definitions, Profd__V1__Definitions *message)
{
	size_t count = blob_table_count(&definitions->strings) - definitions->written_strings;
	message->n_strings = count;
	message->strings = hold(definitions, g_new(char *, count));
	for (size_t i = 0; i < count; i++)
		message->strings[i] = (char *)blob_table_get(&definitions->strings,
							     ++definitions->written_strings)
					      ->data;
}

static void take_frames(struct definitions *definitions, Profd__V1__Definitions *message)
{
	size_t count = definitions->frames.count - definitions->written_frames;
	message->n_frame_kinds = message->n_frame_mappings = message->n_frame_offsets = count;
	message->frame_kinds = hold(definitions, g_new(Profd__V1__FrameKind, count));
	message->frame_mappings = hold(definitions, g_new(uint32_t, count));
	message->frame_offsets = hold(definitions, g_new(uint64_t, count));
	for (size_t i = 0; i < count; i++) {
		struct key key = definitions->frames.keys[++definitions->written_frames];
		message->frame_kinds[i] = key.narrow & ((1 << KIND_BITS) - 1);
		message->frame_mappings[i] = key.narrow >> KIND_BITS;
		message->frame_offsets[i] = key.wide;
	}
}

static void take_stacks(struct definitions *definitions, Profd__V1__Definitions *message)
{
	size_t count = definitions->stacks.count - definitions->written_stacks;
	message->n_stack_frames = message->n_stack_parent_distances = count;
	message->stack_frames = hold(definitions, g_new(uint32_t, count));
	message->stack_parent_distances = hold(definitions, g_new(uint32_t, count));
	for (size_t i = 0; i < count; i++) {
		uint32_t id = ++definitions->written_stacks;
		message->stack_frames[i] = definitions->stacks.keys[id].wide;
		message->stack_parent_distances[i] = id - definitions->stacks.keys[id].narrow;
	}
}

static void take_label_sets(struct definitions *definitions, Profd__V1__Definitions *message)
{
	size_t count = blob_table_count(&definitions->label_sets) - definitions->written_label_sets;
	message->n_label_sets = count;
	message->label_sets = hold(definitions, g_new(Profd__V1__LabelSet *, count));
	for (size_t i = 0; i < count; i++) {
		const struct blob *blob =
			blob_table_get(&definitions->label_sets, ++definitions->written_label_sets);
		uint32_t *numbers = (uint32_t *)blob->data;
		Profd__V1__LabelSet *set = hold(definitions, g_new(Profd__V1__LabelSet, 1));
		profd__v1__label_set__init(set);
		set->span = numbers[0];
		set->n_keys = set->n_values = blob->size / sizeof(*numbers) / 2;
		set->keys = numbers + 1;
		set->values = set->keys + set->n_keys;
		message->label_sets[i] = set;
	}
}

void definitions_write(struct definitions *definitions, packet_handler *handler, void *data)
{
	if (!definitions_waiting_size(definitions))
		return;
	Profd__V1__Definitions message = PROFD__V1__DEFINITIONS__INIT;
	take_strings(definitions, &message);
	take_frames(definitions, &message);
	take_stacks(definitions, &message);
	take_label_sets(definitions, &message);
	message.n_mappings = definitions->mappings->len;
	message.mappings = (Profd__V1__Mapping **)definitions->mappings->pdata;
	message.n_processes = definitions->processes->len;
	message.processes = (Profd__V1__Process **)definitions->processes->pdata;
	message.n_threads = definitions->threads->len;
	message.threads = (Profd__V1__Thread **)definitions->threads->pdata;
	message.n_event_types = definitions->event_types->len;
	message.event_types = (Profd__V1__EventType **)definitions->event_types->pdata;
	message.n_wait_objects = definitions->wait_objects->len;
	message.wait_objects = (Profd__V1__WaitObject **)definitions->wait_objects->pdata;
	handler(STREAM_PACKET(DEFINITIONS, definitions, &message), data);

	g_ptr_array_set_size(definitions->mappings, 0);
	g_ptr_array_set_size(definitions->processes, 0);
	g_ptr_array_set_size(definitions->threads, 0);
	g_ptr_array_set_size(definitions->event_types, 0);
	g_ptr_array_set_size(definitions->wait_objects, 0);
	g_ptr_array_set_size(definitions->memory, 0);
	definitions->waiting_bytes = 0;
}
