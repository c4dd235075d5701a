/* A thread's labels and open spans at one moment. */
#pragma once

#include "collectors/agent/run.h"
#include "collectors/sample.h"

/* Immutable but for its memo, and shared as a GRcBox. NULL stands for none. */
struct labels {
	struct sink_memo memo;
	uint32_t count, depth;
	/* In order of their keys. @depth of struct abi_span follow, outermost first. */
	struct abi_label labels[];
};

/* The innermost span's name, or "". */
const char *labels_span(const struct labels *labels);

/* Each returns new labels, and leaves @old alone. */
struct labels *labels_of_context(const struct abi_context *context);
/* @event is a label_set, span_begin or span_end. */
struct labels *labels_after(const struct labels *old, const struct event *event);
/* Adds the label that tells mapped memory from an allocator's. */
struct labels *labels_of_mapping(const struct labels *old);
