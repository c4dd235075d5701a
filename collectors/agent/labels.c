/* Makes each new state of a thread's labels from the last. */
#include "collectors/agent/labels.h"

#include <string.h>

#include "base/mapped_label.h"

static const struct labels none;

static struct abi_span *spans_of(const struct labels *labels)
{
	return (struct abi_span *)&labels->labels[labels->count];
}

const char *labels_span(const struct labels *labels)
{
	return labels && labels->depth ? spans_of(labels)[labels->depth - 1].name : "";
}

static struct labels *labels_new(uint32_t count, uint32_t depth)
{
	if (!count && !depth)
		return NULL;
	struct labels *labels = g_rc_box_alloc0(sizeof(*labels) + count * sizeof(struct abi_label) +
						depth * sizeof(struct abi_span));
	labels->count = count;
	labels->depth = depth;
	return labels;
}

/* A span whose beginning was not heard has no name. */
static struct labels *with_depth(const struct labels *old, uint32_t depth)
{
	struct labels *labels = labels_new(old->count, depth);
	if (labels)
		memcpy(labels->labels, old->labels,
		       old->count * sizeof(struct abi_label) +
			       MIN(depth, old->depth) * sizeof(struct abi_span));
	return labels;
}

static struct labels *with_label(const struct labels *old, const struct abi_label *label)
{
	uint32_t before = 0;
	while (before < old->count && strcmp(old->labels[before].key, label->key) < 0)
		before++;
	uint32_t replaced = before < old->count && !strcmp(old->labels[before].key, label->key);
	uint32_t added = label->value[0] && old->count - replaced < ABI_LABEL_LIMIT;

	struct labels *labels = labels_new(old->count - replaced + added, old->depth);
	if (!labels)
		return NULL;
	memcpy(labels->labels, old->labels, before * sizeof(*label));
	if (added)
		labels->labels[before] = *label;
	memcpy(&labels->labels[before + added], &old->labels[before + replaced],
	       (old->count - before - replaced) * sizeof(*label) +
		       old->depth * sizeof(struct abi_span));
	return labels;
}

struct labels *labels_of_context(const struct abi_context *context)
{
	uint32_t depth = context->depth;
	struct labels *labels = labels_new(0, MIN(depth, ABI_SPAN_LIMIT));
	if (labels)
		memcpy(spans_of(labels), context->spans, labels->depth * sizeof(struct abi_span));
	for (unsigned i = 0; i < ABI_LABEL_LIMIT; i++) {
		if (!context->labels[i].value[0])
			continue;
		struct labels *more = with_label(labels ?: &none, &context->labels[i]);
		g_clear_pointer(&labels, g_rc_box_release);
		labels = more;
	}
	return labels;
}

struct labels *labels_after(const struct labels *old, const struct event *event)
{
	old = old ?: &none;
	if (event->type->id == EVENT_label_set) {
		struct abi_label label = { 0 };
		event_text(event, 0, label.key, sizeof(label.key));
		event_text(event, 1, label.value, sizeof(label.value));
		return with_label(old, &label);
	}
	uint32_t depth = CLAMP(event->fields[1], 1, ABI_SPAN_LIMIT);
	if (event->type->id == EVENT_span_end)
		return with_depth(old, depth - 1);
	struct labels *labels = with_depth(old, depth);
	struct abi_span *span = &spans_of(labels)[depth - 1];
	event_text(event, 0, span->name, sizeof(span->name));
	return labels;
}

struct labels *labels_of_mapping(const struct labels *old)
{
	return with_label(old ?: &none, &(struct abi_label){ .key = MAPPED_LABEL_KEY,
							     .value = MAPPED_LABEL_VALUE });
}
