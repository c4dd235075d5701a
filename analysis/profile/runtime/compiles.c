/* Compiles nest within a thread. An end without a beginning tells of precompiled code, and a
 * beginning may never end: Mono has those for methods that are not IL. */
#include "analysis/profile/runtime/reading.h"

/* Beginnings that never ended are forgotten once there are this many. */
#define MOST_OPEN 256

struct compile {
	uint64_t handle, start, nested_time;
};

void compiles_take_begin(struct runtime_reading *reading, const struct seen_event *seen)
{
	GArray **open = &reading->thread->compiles;
	if (!*open)
		*open = g_array_new(FALSE, FALSE, sizeof(struct compile));
	if ((*open)->len == MOST_OPEN)
		g_array_remove_range(*open, 0, MOST_OPEN / 2);
	struct compile compile = { .handle = seen->event->fields[0], .start = seen->event->time };
	g_array_append_val(*open, compile);
}

static void end(struct runtime_reading *reading, const struct seen_event *seen, bool has_failed)
{
	GArray *open = reading->thread->compiles;
	if (!open || seen->event->is_earlier)
		return;
	struct compile *each = (void *)open->data;
	guint depth = open->len;
	uint64_t nested_time = 0;
	for (; depth && each[depth - 1].handle != seen->event->fields[0]; depth--)
		nested_time += each[depth - 1].nested_time;
	if (!depth--)
		return;
	nested_time += each[depth].nested_time;
	uint64_t time = seen->event->time - MIN(each[depth].start, seen->event->time);
	if (depth)
		each[depth - 1].nested_time += time;
	g_array_set_size(open, depth);
	if (!seen->is_admitted)
		return;

	uint32_t method = reading_find(reading, SPACE_METHOD, seen->event->fields[0]);
	reading_add(reading, method, SUM_COMPILES, 1);
	reading_add(reading, method, SUM_COMPILE_TIME, time - MIN(nested_time, time));
	if (has_failed)
		reading_add(reading, method, SUM_FAILED_COMPILES, 1);
	else
		reading_add(reading, method, SUM_CODE_BYTES, seen->event->fields[2]);
}

void compiles_take_done(struct runtime_reading *reading, const struct seen_event *seen)
{
	end(reading, seen, false);
}

void compiles_take_failure(struct runtime_reading *reading, const struct seen_event *seen)
{
	end(reading, seen, true);
}
