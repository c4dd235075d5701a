/* Checks records, and wraps them in runs. */
#include "collectors/agent/run.h"

#include <string.h>

struct run *run_new(enum run_kind kind, uint32_t tid, uint64_t time, const void *words,
		    size_t word_count)
{
	struct run *run = g_malloc(sizeof(*run) + word_count * 8);
	*run = (struct run){ .kind = kind, .tid = tid, .time = time, .word_count = word_count };
	if (word_count)
		memcpy(run->words, words, word_count * 8);
	return run;
}

int run_compare_times(const void *left, const void *right)
{
	const struct run *a = *(struct run *const *)left, *b = *(struct run *const *)right;
	return (a->time > b->time) - (a->time < b->time);
}

size_t record_check(const struct event_type *type, const uint64_t *words, size_t room)
{
	size_t count = 1 + type->field_count;
	if (count > room)
		return 0;
	for (unsigned i = 0; i < type->field_count; i++) {
		uint64_t size = words[1 + i];
		enum field_kind kind = type->fields[i].kind;
		if (kind < FIELD_ARRAY)
			continue;
		if (kind == FIELD_ARRAY ? size % 8 || size > ABI_RECORD_LIMIT
					: size > ABI_TEXT_LIMIT)
			return 0;
		count += abi_padded(size) / 8;
	}
	if (type->role == EVENT_WITH_STACK) {
		if (count + sizeof(struct abi_stack) / 8 > room)
			return 0;
		uint64_t size = ((const struct abi_stack *)&words[count])->size;
		if (size % 8 || size > ABI_STACK_LIMIT)
			return 0;
		count += (sizeof(struct abi_stack) + size) / 8;
	}
	return count <= room ? count : 0;
}

char *event_text(const struct event *event, unsigned field, char *to, size_t size)
{
	size_t length = MIN(event->fields[field], size - 1);
	memcpy(to, event->data[field], length);
	to[length] = '\0';
	return to;
}
