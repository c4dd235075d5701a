/* Keeps a stack of each kind for each thread, until its first event in the part. */
#include "analysis/export/part_calls.h"

/* Deeper than any real stack, so only lost ends lead here. */
#define MOST_OPEN (1 << 16)

struct beginning {
	uint64_t method, time;
	/* Of the compiles within it that have ended. */
	uint64_t nested_time;
};

struct part_calls {
	const struct part_scene *scene;
	/* A key is a process above a tid, and whether it is for compiles. */
	struct key_table keys;
	/* By those numbers less one, arrays of struct beginning. */
	GPtrArray *stacks;
};

enum call_role call_role_of(const struct stream_event_type *type)
{
	static const struct {
		const char *name;
		enum call_role role;
	} roles[] = {
		{ "method_enter", CALL_ENTER },	    { "method_leave", CALL_LEAVE },
		{ "method_tail_call", CALL_LEAVE }, { "method_exception_leave", CALL_LEAVE },
		{ "jit_begin", COMPILE_BEGIN },	    { "jit_done", COMPILE_END },
		{ "jit_failed", COMPILE_END },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(roles); i++)
		if (event_type_is(type, roles[i].name, 1, FIELD_TYPE(HANDLE)))
			return roles[i].role;
	return CALL_NONE;
}

struct part_calls *part_calls_new(const struct part_scene *scene)
{
	struct part_calls *calls = g_new(struct part_calls, 1);
	calls->scene = scene;
	key_table_init(&calls->keys);
	calls->stacks = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
	return calls;
}

void part_calls_free(struct part_calls *calls)
{
	key_table_clear(&calls->keys);
	g_ptr_array_unref(calls->stacks);
	g_free(calls);
}

static void begin(GArray *stack, const struct stream_event *event)
{
	if (stack->len == MOST_OPEN)
		g_array_remove_range(stack, 0, MOST_OPEN / 2);
	g_array_append_val(stack, ((struct beginning){ event->fields[0], event->time, 0 }));
}

/* An end without a beginning is passed over; one that is not the innermost ends those above it. */
static void end(GArray *stack, const struct stream_event *event)
{
	struct beginning *open = (void *)stack->data;
	guint depth = stack->len;
	while (depth && open[depth - 1].method != event->fields[0])
		depth--;
	if (!depth--)
		return;
	if (depth)
		open[depth - 1].nested_time += event->time - MIN(open[depth].time, event->time);
	g_array_set_size(stack, depth);
}

static void write_beginning(const struct part_scene *scene, const struct seen_event *seen,
			    const struct beginning *beginning, bool is_compile)
{
	struct stream_event_type type = {
		.name = is_compile ? "jit_begin" : "method_enter",
		.group = seen->type->group,
		.field_count = is_compile ? 1 : 2,
		.fields = { seen->type->fields[0], { "context", FIELD_TYPE(ADDRESS), "" } },
	};
	/* A compile counts whole where it ended, but for those within it. */
	struct stream_event event = {
		.time = is_compile ? beginning->time + beginning->nested_time : scene->start_time,
		.type = stream_intern_event_type(scene->stream, &type),
		.thread = excerpt_thread(scene->excerpt, seen->event->thread),
		.is_earlier = true,
		.fields = { beginning->method },
	};
	stream_add_event(scene->stream, &event);
}

void part_calls_take(struct part_calls *calls, enum call_role role, const struct seen_event *seen,
		     uint32_t process, method_handler *handler, void *data)
{
	const struct part_scene *scene = calls->scene;
	bool is_early = seen->event->time < scene->window.start;
	if (!scene->window.start || (!is_early && !seen->is_admitted))
		return;
	bool is_compile = role >= COMPILE_BEGIN;
	uint32_t tid = SEGMENT_ENTRY(scene->segment, thread, seen->event->thread)->tid;
	uint32_t id = key_table_intern(
		&calls->keys, (struct key){ (uint64_t)process << 32 | tid, is_compile }, NULL);
	if (id > calls->stacks->len)
		g_ptr_array_add(calls->stacks, g_array_new(FALSE, FALSE, sizeof(struct beginning)));
	GArray *stack = calls->stacks->pdata[id - 1];
	if (is_early) {
		(role == CALL_ENTER || role == COMPILE_BEGIN ? begin : end)(stack, seen->event);
		return;
	}
	for (guint i = 0; i < stack->len; i++) {
		const struct beginning *beginning = &g_array_index(stack, struct beginning, i);
		handler(beginning->method, data);
		write_beginning(scene, seen, beginning, is_compile);
	}
	g_array_set_size(stack, 0);
}
