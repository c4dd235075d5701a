/* Finds each event's thread, process and handles, and passes it to the file that sums its kind. */
#include "analysis/profile/events.h"

#include "analysis/profile/runtime/call_values.h"
#include "analysis/profile/runtime/calls.h"
#include "analysis/profile/runtime/coverage.h"
#include "analysis/profile/runtime/heap_graph.h"
#include "analysis/profile/runtime/reading.h"

static uint32_t add_managed(struct runtime_reading *reading)
{
	GArray *managed = reading->summary->managed;
	return g_array_set_size(managed, managed->len + 1)->len - 1;
}

static uint32_t *find_handle(struct runtime_reading *reading, enum handle_space space,
			     uint64_t handle)
{
	bool is_new;
	struct key key = { handle, reading->thread->process->number * 2 + space };
	uint32_t id = key_table_intern(&reading->handles, key, &is_new);
	if (is_new) {
		uint32_t managed = add_managed(reading);
		g_array_append_val(reading->managed_of_handles, managed);
	}
	return &g_array_index(reading->managed_of_handles, uint32_t, id - 1);
}

uint32_t reading_find(struct runtime_reading *reading, enum handle_space space, uint64_t handle)
{
	return *find_handle(reading, space, handle);
}

/* Another name for a named handle means that the runtime has reused it. */
static void take_name(struct runtime_reading *reading, enum handle_space space,
		      const struct seen_event *seen)
{
	uint32_t *managed = find_handle(reading, space, seen->event->fields[0]);
	uint32_t name = reading_string(reading, seen, 1);
	uint32_t old_name = runtime_managed(reading->summary, *managed)->name;
	if (old_name && old_name != name) {
		*managed = add_managed(reading);
		reading->handle_epoch++;
	}
	runtime_managed(reading->summary, *managed)->name = name;
}

static void take_method_name(struct runtime_reading *reading, const struct seen_event *seen)
{
	take_name(reading, SPACE_METHOD, seen);
}

static void take_class_name(struct runtime_reading *reading, const struct seen_event *seen)
{
	take_name(reading, SPACE_CLASS, seen);
}

static void take_allocation(struct runtime_reading *reading, const struct seen_event *seen)
{
	if (!seen->is_admitted)
		return;
	uint32_t class = reading_find(reading, SPACE_CLASS, seen->event->fields[1]);
	reading_add(reading, class, SUM_ALLOCATIONS, 1);
	reading_add(reading, class, SUM_ALLOCATED_BYTES, seen->event->fields[2]);
}

#define MOST_FIELDS 6
#define ADDRESS FIELD_TYPE(ADDRESS)
#define ARRAY FIELD_TYPE(ARRAY)
#define BYTES FIELD_TYPE(BYTES)
#define HANDLE FIELD_TYPE(HANDLE)
#define NAME FIELD_TYPE(NAME)
#define NUMBER FIELD_TYPE(NUMBER)
#define STRING FIELD_TYPE(STRING)

static const struct row {
	const char *name;
	event_taker *take;
	size_t field_count;
	Profd__V1__FieldType fields[MOST_FIELDS];
} rows[] = {
	{ "method_name", take_method_name, 2, { HANDLE, NAME } },
	{ "class_name", take_class_name, 2, { HANDLE, NAME } },
	{ "gc_allocation", take_allocation, 3, { HANDLE, HANDLE, BYTES } },
	{ "gc_event", gc_pauses_take_phase, 2, { NUMBER, NUMBER } },
	{ "gc_resize", gc_pauses_take_resize, 1, { BYTES } },
	{ "jit_begin", compiles_take_begin, 1, { HANDLE } },
	{ "jit_done", compiles_take_done, 3, { HANDLE, ADDRESS, BYTES } },
	{ "jit_failed", compiles_take_failure, 1, { HANDLE } },
	{ "method_enter", calls_take_enter, 1, { HANDLE } },
	{ "method_leave", calls_take_leave, 1, { HANDLE } },
	{ "method_tail_call", calls_take_tail_call, 1, { HANDLE } },
	{ "method_exception_leave", calls_take_exception_leave, 1, { HANDLE } },
	{ "call_value", call_values_take, 6, { HANDLE, ADDRESS, NUMBER, NUMBER, STRING, STRING } },
	{ "coverage_count", coverage_take, 4, { HANDLE, STRING, NUMBER, NUMBER } },
	{ "heap_walk_begin", heap_graph_take_begin, 0, { 0 } },
	{ "heap_object", heap_graph_take_object, 5, { HANDLE, HANDLE, BYTES, NUMBER, ARRAY } },
	{ "heap_root", heap_graph_take_root, 3, { HANDLE, NUMBER, STRING } },
	{ "heap_walk_end", heap_graph_take_end, 1, { NUMBER } },
};

static unsigned classify(const struct event_scene *scene, const struct stream_event_type *type)
{
	for (unsigned i = 0; i < G_N_ELEMENTS(rows); i++) {
		bool is = event_type_is(type, rows[i].name, 0) &&
			  type->field_count >= rows[i].field_count;
		for (size_t field = 0; is && field < rows[i].field_count; field++)
			is = type->fields[field].type == rows[i].fields[field];
		if (is)
			return i + 1;
	}
	return 0;
}

static __attribute__((noinline)) struct runtime_thread *find_thread(struct runtime_reading *reading,
								    uint32_t in_segment)
{
	const struct segment *segment = reading->scene->segment;
	const struct segment_thread *defined = SEGMENT_ENTRY(segment, thread, in_segment);
	uint32_t process = event_scene_process(reading->scene, in_segment);
	g_ptr_array_set_size(reading->processes, (gint)MAX(reading->processes->len, process));
	if (!reading->processes->pdata[process - 1]) {
		struct runtime_process new = { .number = process,
					       .pid = segment_process_of(segment, defined)->pid };
		reading->processes->pdata[process - 1] = g_memdup2(&new, sizeof(new));
	}
	uint32_t thread = key_table_intern(&reading->thread_keys,
					   (struct key){ defined->tid, process }, NULL);
	if (thread > reading->threads->len) {
		struct runtime_thread new = { .process = reading->processes->pdata[process - 1] };
		g_ptr_array_add(reading->threads, g_memdup2(&new, sizeof(new)));
	}
	return reading->threads->pdata[thread - 1];
}

static const char *take(void *data, unsigned class, const struct seen_event *seen)
{
	struct runtime_reading *reading = data;
	if (!reading->thread || reading->thread_in_segment != seen->event->thread) {
		reading->thread_in_segment = seen->event->thread;
		reading->thread = find_thread(reading, seen->event->thread);
	}
	rows[class - 1].take(reading, seen);
	return NULL;
}

static void settle(void *data)
{
	struct runtime_reading *reading = data;
	for (guint i = 0; i < reading->threads->len; i++)
		calls_settle(reading, ((struct runtime_thread *)reading->threads->pdata[i])->calls);
	reading->thread = NULL;
}

static void thread_free(void *data)
{
	struct runtime_thread *thread = data;
	g_clear_pointer(&thread->calls, calls_free);
	g_clear_pointer(&thread->compiles, g_array_unref);
	g_clear_pointer(&thread->heap_graph, heap_graph_free);
	g_free(thread);
}

static void *start(const struct event_scene *scene)
{
	struct runtime_reading *reading = g_new(struct runtime_reading, 1);
	*reading = (struct runtime_reading){
		.scene = scene,
		.summary = scene->profile->runtime,
		.handle_epoch = 1,
		.processes = g_ptr_array_new_with_free_func(g_free),
		.threads = g_ptr_array_new_with_free_func(thread_free),
		.managed_of_handles = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
	};
	key_table_init(&reading->thread_keys);
	key_table_init(&reading->handles);
	return reading;
}

static void finish(void *data)
{
	struct runtime_reading *reading = data;
	g_ptr_array_unref(reading->processes);
	key_table_clear(&reading->thread_keys);
	g_ptr_array_unref(reading->threads);
	key_table_clear(&reading->handles);
	g_array_unref(reading->managed_of_handles);
	g_free(reading);
}

const struct event_observer runtime_observer = { start, classify, take, settle, finish };
