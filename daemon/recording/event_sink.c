/* Turns an agent's records into the stream's events: text and stacks become numbers. */
#include "daemon/recording/event_sink.h"

#include "collectors/agent/labels.h"
#include "collectors/agent/selection.h"
#include "stacks/symbols/demangler.h"

/* What the demangler makes of the symbol for a C++ type's name. */
#define TYPE_NAME_WORDS "typeinfo name for "
#define CUT_MARK "..."

_Static_assert(STREAM_ROW_KEYS == 1 << ABI_STAMP_SHIFT, "a record's head is a row's");

struct event_sink {
	/* The stream's numbers for the types of one catalogue, in one epoch; 0 where undefined. */
	struct catalogue *catalogue;
	uint32_t epoch;
	uint32_t types[ABI_EVENT_LIMIT];
	/* The same, but only for selected events whose records are the stream's rows as they are.
	 */
	uint32_t row_types[STREAM_ROW_KEYS];
	/* NULL until it is needed. */
	struct demangler *demangler;
	/* The last symbol, and what it became. */
	char *symbol, *demangled;
};

struct event_sink *event_sink_new(void)
{
	return g_new0(struct event_sink, 1);
}

void event_sink_free(struct event_sink *events)
{
	g_clear_pointer(&events->catalogue, catalogue_unref);
	g_clear_pointer(&events->demangler, demangler_free);
	g_free(events->symbol);
	g_free(events->demangled);
	g_free(events);
}

uint32_t event_sink_label_set(struct stream_sink *sink, struct labels *labels)
{
	if (!labels)
		return 0;
	if (labels->memo.epoch == sink->epoch)
		return labels->memo.id;
	uint32_t keys[ABI_LABEL_LIMIT], values[ABI_LABEL_LIMIT];
	for (uint32_t i = 0; i < labels->count; i++) {
		keys[i] = stream_intern_string(sink->stream, labels->labels[i].key);
		values[i] = stream_intern_string(sink->stream, labels->labels[i].value);
	}
	uint32_t span = stream_intern_string(sink->stream, labels_span(labels));
	labels->memo.epoch = sink->epoch;
	return labels->memo.id =
		       stream_intern_label_set(sink->stream, keys, values, labels->count, span);
}

static uint32_t define_type(struct stream_writer *stream, const struct event_type *type)
{
	static const Profd__V1__FieldType types[] = {
		[FIELD_NUMBER] = PROFD__V1__FIELD_TYPE__FIELD_TYPE_NUMBER,
		[FIELD_BYTES] = PROFD__V1__FIELD_TYPE__FIELD_TYPE_BYTES,
		[FIELD_INTEGER] = PROFD__V1__FIELD_TYPE__FIELD_TYPE_INTEGER,
		[FIELD_REAL] = PROFD__V1__FIELD_TYPE__FIELD_TYPE_REAL,
		[FIELD_DURATION] = PROFD__V1__FIELD_TYPE__FIELD_TYPE_DURATION,
		[FIELD_ADDRESS] = PROFD__V1__FIELD_TYPE__FIELD_TYPE_ADDRESS,
		[FIELD_HANDLE] = PROFD__V1__FIELD_TYPE__FIELD_TYPE_HANDLE,
		[FIELD_ARRAY] = PROFD__V1__FIELD_TYPE__FIELD_TYPE_ARRAY,
		[FIELD_STRING] = PROFD__V1__FIELD_TYPE__FIELD_TYPE_STRING,
		[FIELD_NAME] = PROFD__V1__FIELD_TYPE__FIELD_TYPE_NAME,
		[FIELD_SYMBOL] = PROFD__V1__FIELD_TYPE__FIELD_TYPE_STRING,
	};
	struct stream_event_type definition = {
		type->name, type->group, type->field_count, { { 0 } }
	};
	for (unsigned i = 0; i < type->field_count; i++) {
		const struct event_field *field = &type->fields[i];
		definition.fields[i] =
			(struct stream_field){ field->name, types[field->kind],
					       field->kind == FIELD_HANDLE ? field->type : "" };
	}
	if (type->role == EVENT_WITH_STACK)
		definition.fields[definition.field_count++] =
			(struct stream_field){ "stack", PROFD__V1__FIELD_TYPE__FIELD_TYPE_STACK,
					       "" };
	return stream_intern_event_type(stream, &definition);
}

static void choose_catalogue(struct stream_sink *sink, struct catalogue *catalogue)
{
	struct event_sink *events = sink->events;
	if (events->catalogue == catalogue && events->epoch == sink->epoch)
		return;
	g_clear_pointer(&events->catalogue, catalogue_unref);
	events->catalogue = catalogue_ref(catalogue);
	events->epoch = sink->epoch;
	memset(events->types, 0, sizeof(events->types));
	memset(events->row_types, 0, sizeof(events->row_types));
}

static const char *demangled(struct event_sink *events, const char *symbol)
{
	if (!is_mangled(symbol))
		return symbol;
	if (g_strcmp0(symbol, events->symbol) == 0)
		return events->demangled;
	if (!events->demangler)
		events->demangler = demangler_new();
	const char *name = demangle(events->demangler, symbol);
	g_free(events->symbol);
	g_free(events->demangled);
	events->symbol = g_strdup(symbol);
	return events->demangled = g_strdup(name + (g_str_has_prefix(name, TYPE_NAME_WORDS)
							    ? strlen(TYPE_NAME_WORDS)
							    : 0));
}

static void convert_fields(struct stream_sink *sink, const struct event *event,
			   struct stream_event *written)
{
	for (unsigned i = 0; i < event->type->field_count; i++) {
		enum field_kind kind = event->type->fields[i].kind;
		if (kind == FIELD_ARRAY) {
			written->fields[i] /= sizeof(uint64_t);
			written->arrays[i] = event->data[i];
		} else if (kind > FIELD_ARRAY) {
			char text[ABI_TEXT_LIMIT + sizeof(CUT_MARK)];
			event_text(event, i, text, ABI_TEXT_LIMIT + 1);
			if (event->fields[i] >= ABI_TEXT_LIMIT)
				g_strlcat(text, CUT_MARK, sizeof(text));
			written->fields[i] = stream_intern_string(
				sink->stream,
				kind == FIELD_SYMBOL ? demangled(sink->events, text) : text);
		}
	}
}

static void add_event(struct stream_sink *sink, const struct thread_events *events,
		      const struct event *event, struct stream_event *written)
{
	const struct event_type *type = event->type;
	uint32_t *number = &sink->events->types[type->id];
	if (!*number) {
		*number = define_type(sink->stream, type);
		sink->events->row_types[type->id] = type->is_simple ? *number : 0;
	}
	written->type = *number;
	written->time = event->time;
	memcpy(written->fields, event->fields, type->field_count * sizeof(uint64_t));
	convert_fields(sink, event, written);
	if (events->stack)
		written->fields[type->field_count] = stream_sink_stack(sink, events->stack);
	stream_add_event(sink->stream, written);
}

size_t event_sink_take(struct sink *base, const struct thread_events *events)
{
	struct stream_sink *sink = (struct stream_sink *)base;
	const struct run *run = events->run;
	choose_catalogue(sink, events->catalogue);
	struct stream_event written;
	struct stream_rows rows = { .time = run->time,
				    .types = sink->events->row_types,
				    .end = run->words + run->word_count };
	size_t count = 0;
	for (const uint64_t *words = run->words; words < rows.end;) {
		struct event event;
		words = run->words + run_read(run, events->catalogue, words - run->words, &event);
		if (!event_set_has(events->selected, event.type->id))
			continue;
		if (!count++) {
			written.is_earlier = run->kind == RUN_EARLIER;
			written.thread = rows.thread = stream_sink_thread(sink, events->thread);
			written.label_set = rows.label_set =
				event_sink_label_set(sink, events->labels);
		}
		add_event(sink, events, &event, &written);
		count += stream_add_rows(sink->stream, &rows, &words);
	}
	return count;
}
