/* Texts are interned, so that a runtime's many names share their type's. */
#include "analysis/export/saved_event.h"

#include "analysis/profile/events.h"

struct saved_field {
	struct stream_field definition;
	uint64_t value;
	/* NULL but for a string or a name. */
	char *text;
};

struct saved_event {
	const char *name, *group;
	uint64_t time;
	size_t field_count;
	struct saved_field fields[];
};

struct saved_event *saved_event_new(const struct stream_event_type *type,
				    const struct stream_event *event, const struct segment *segment)
{
	struct saved_event *saved =
		g_malloc(sizeof(*saved) + type->field_count * sizeof(*saved->fields));
	*saved = (struct saved_event){ g_intern_string(type->name), g_intern_string(type->group),
				       event->time, type->field_count };
	for (size_t i = 0; i < type->field_count; i++) {
		const struct stream_field *from = &type->fields[i];
		struct saved_field *field = &saved->fields[i];
		*field = (struct saved_field){ .definition = { g_intern_string(from->name),
							       from->type,
							       g_intern_string(from->space) } };
		if (from->type == FIELD_TYPE(STRING) || from->type == FIELD_TYPE(NAME))
			field->text = g_strdup(segment_string(segment, event->fields[i]));
		else if (from->type != FIELD_TYPE(STACK) && from->type != FIELD_TYPE(ARRAY))
			field->value = event->fields[i];
	}
	return saved;
}

void saved_event_free(void *data)
{
	struct saved_event *saved = data;
	for (size_t i = 0; saved && i < saved->field_count; i++)
		g_free(saved->fields[i].text);
	g_free(saved);
}

void saved_event_write(const struct saved_event *saved, struct stream_writer *stream,
		       uint32_t thread, uint64_t earliest, uint64_t latest)
{
	struct stream_event_type type = { .name = saved->name,
					  .group = saved->group,
					  .field_count = saved->field_count };
	struct stream_event event = { .time = MAX(MIN(saved->time, latest), earliest),
				      .thread = thread,
				      .is_earlier = true };
	for (size_t i = 0; i < saved->field_count; i++) {
		const struct saved_field *field = &saved->fields[i];
		type.fields[i] = field->definition;
		event.fields[i] =
			field->text ? stream_intern_string(stream, field->text) : field->value;
	}
	event.type = stream_intern_event_type(stream, &type);
	stream_add_event(stream, &event);
}
