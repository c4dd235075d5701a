/* What a ring's reader hands on: checked copies of records, with times on CLOCK_MONOTONIC. */
#pragma once

#include "collectors/agent/catalogue.h"

enum run_kind {
	/* Events of one thread, in order. One that is not plain has a run to itself. */
	RUN_EVENTS,
	/* A kept event that was not heard when it was raised. */
	RUN_EARLIER,
	/* A thread's labels and spans: a struct abi_context whose text is terminated. */
	RUN_CONTEXT,
	/* Changes to labels and spans were lost: from now on, no thread's are known. */
	RUN_DOUBT,
	/* The doubt has ended. RUN_CONTEXT follows for each thread that has any. */
	RUN_TRUST,
};

/* One block, for g_free(). */
struct run {
	enum run_kind kind;
	/* As the target gives it: in its own pid namespace, and perhaps false. */
	uint32_t tid;
	/* Of its first event. */
	uint64_t time;
	/* Free for the taker's use. */
	void *owner;
	size_t word_count;
	/* Records as in the ring, but with nanoseconds since @time for stamps. */
	uint64_t words[];
};

struct run *run_new(enum run_kind kind, uint32_t tid, uint64_t time, const void *words,
		    size_t word_count);

/* Sorts a GPtrArray of runs by time. */
int run_compare_times(const void *left, const void *right);

struct event {
	const struct event_type *type;
	uint64_t time;
	/* Durations are nanoseconds. For text and arrays, the size in bytes. */
	const uint64_t *fields;
	/* The bytes of those; text is not terminated. Set only for such fields. */
	const void *data[ABI_FIELD_LIMIT];
	/* Set only for the role EVENT_WITH_STACK. */
	const struct abi_stack *stack;
};

/* The words of the record at @words; 0 if it is false or overruns @room. */
size_t record_check(const struct event_type *type, const uint64_t *words, size_t room);

static inline const struct event_type *record_type(const struct catalogue *catalogue, uint64_t head)
{
	return catalogue->types[head % (1 << ABI_STAMP_SHIFT)];
}

/* Reads the event at word @at of a run of events, and returns where the next one starts. */
static inline size_t run_read(const struct run *run, const struct catalogue *catalogue, size_t at,
			      struct event *event)
{
	const struct event_type *type = record_type(catalogue, run->words[at]);
	event->type = type;
	event->time = run->time + (run->words[at] >> ABI_STAMP_SHIFT);
	event->fields = &run->words[at + 1];
	at += 1 + type->field_count;
	if (type->is_simple)
		return at;
	for (unsigned i = 0; i < type->field_count; i++) {
		if (type->fields[i].kind >= FIELD_ARRAY) {
			event->data[i] = &run->words[at];
			at += abi_padded(event->fields[i]) / 8;
		}
	}
	if (type->role == EVENT_WITH_STACK) {
		event->stack = (const struct abi_stack *)&run->words[at];
		at += (sizeof(*event->stack) + event->stack->size) / 8;
	}
	return at;
}

/* Copies a text field into @to, cut to fit and terminated. Returns @to. */
char *event_text(const struct event *event, unsigned field, char *to, size_t size);
