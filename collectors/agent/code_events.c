/* Remembers each method, since its name, its lines and its code may come in any order. */
#include "collectors/agent/code_events.h"

#include "stacks/runtimes/jit/name.h"
#include "stacks/runtimes/jit/store.h"
#include "stacks/runtimes/jit/target_code.h"

#define MOST_METHODS (1u << 20)
#define MOST_CHUNKS (1u << 16)
/* Of one method's compilations, only the latest can still be named late or freed. */
#define VERSIONS_KEPT 4

struct method {
	struct jit_name name;
	uint64_t starts[VERSIONS_KEPT];
	unsigned compilations;
	/* Lines that wait for their code. */
	uint64_t lines_address;
	char *file;
	GArray *lines;
};

struct code_events {
	/* Of struct method by handle, and of sizes by address. */
	GHashTable *methods, *chunks;
	size_t weight;
};

static void method_free(void *data)
{
	struct method *method = data;
	jit_name_clear(&method->name);
	g_free(method->file);
	g_clear_pointer(&method->lines, g_array_unref);
	g_free(method);
}

static void code_events_free(struct code_events *events)
{
	g_hash_table_unref(events->methods);
	g_hash_table_unref(events->chunks);
	g_free(events);
}

/* The map has its own copy of all but what is still waiting, so little is lost by starting anew. */
static struct method *find_method(struct code_events *events, uint64_t handle, size_t added_weight)
{
	events->weight += added_weight;
	if (g_hash_table_size(events->methods) >= MOST_METHODS ||
	    events->weight > CODE_MAP_BUDGET) {
		g_hash_table_remove_all(events->methods);
		events->weight = 0;
	}
	struct method *method = g_hash_table_lookup(events->methods, GSIZE_TO_POINTER(handle));
	if (!method) {
		method = g_new0(struct method, 1);
		g_hash_table_insert(events->methods, GSIZE_TO_POINTER(handle), method);
	}
	return method;
}

static struct jit_code *code_of_method(struct jit_process *jit, uint64_t handle, uint64_t start)
{
	struct jit_code *code = code_map_find(jit->map, start);
	return code && code->start == start && code->method == handle ? code : NULL;
}

static void give_lines(struct method *method, struct jit_code *code)
{
	if (!code || !method->lines || method->lines_address != code->start)
		return;
	g_free(code->file);
	code->file = g_steal_pointer(&method->file);
	jit_code_set_lines(code, g_steal_pointer(&method->lines));
}

/* The instructions are read at once: when a sample needs them, the process may be gone. */
static void add_code(struct jit_process *jit, struct jit_code *code)
{
	const struct mapping *mapping =
		address_space_find(&jit->process->space, (struct process_address){ code->start });
	if (!(mapping && mapping->file.path) && code->size <= LARGEST_FOLLOWED_FUNCTION) {
		code->bytes = g_malloc(code->size);
		if (!target_code_read(jit->target, code->start, code->bytes, code->size))
			g_clear_pointer(&code->bytes, g_free);
	}
	code_map_add(jit->map, code);
}

static void on_jit_done(struct jit_process *jit, const struct event *event)
{
	struct jit_code *code = jit_code_new(event->fields[1], event->fields[2], event->time);
	if (!code)
		return;
	code->method = event->fields[0];
	struct method *method = find_method(jit->events, code->method, 0);
	method->starts[method->compilations++ % VERSIONS_KEPT] = code->start;
	jit_name_give(&method->name, code);
	give_lines(method, code);
	add_code(jit, code);
}

static void on_method_name(struct jit_process *jit, const struct event *event)
{
	struct method *method = find_method(jit->events, event->fields[0], event->fields[1]);
	g_autofree char *text = g_strndup(event->data[1], event->fields[1]);
	jit_name_clear(&method->name);
	method->name = jit_name_from_agent(text);
	for (unsigned i = 0; i < MIN(method->compilations, VERSIONS_KEPT); i++) {
		struct jit_code *code = code_of_method(jit, event->fields[0], method->starts[i]);
		if (code && !code->name) {
			jit_name_give(&method->name, code);
			jit->version++;
		}
	}
}

static void on_jit_lines(struct jit_process *jit, const struct event *event)
{
	const uint64_t *entries = event->data[5];
	size_t count = event->fields[5] / sizeof(*entries);
	struct method *method = find_method(jit->events, event->fields[0],
					    event->fields[3] + count * sizeof(struct jit_line));
	g_free(method->file);
	g_clear_pointer(&method->lines, g_array_unref);
	method->lines_address = event->fields[1];
	method->file = g_strndup(event->data[3], event->fields[3]);
	method->lines = jit_lines_new();
	for (size_t i = 0; i < count; i++) {
		struct jit_line line = { .offset = entries[i] >> 32, .line = (uint32_t)entries[i] };
		g_array_append_val(method->lines, line);
	}
	give_lines(method, code_of_method(jit, event->fields[0], method->lines_address));
}

static void on_method_free(struct jit_process *jit, const struct event *event)
{
	const struct method *method = find_method(jit->events, event->fields[0], 0);
	for (unsigned i = 0; i < MIN(method->compilations, VERSIONS_KEPT); i++)
		if (code_of_method(jit, event->fields[0], method->starts[i]))
			code_map_remove(jit->map, method->starts[i], method->starts[i] + 1);
	g_hash_table_remove(jit->events->methods, GSIZE_TO_POINTER(event->fields[0]));
}

static void on_code_buffer(struct jit_process *jit, const struct event *event)
{
	struct jit_code *code = jit_code_new(event->fields[0], event->fields[1], event->time);
	if (!code)
		return;
	jit_code_set_name(code, "[trampoline]", SIZE_MAX);
	g_autofree char *text = g_strndup(event->data[3], event->fields[3]);
	g_auto(jit_name) name = jit_name_from_agent(text);
	jit_name_give(&name, code);
	add_code(jit, code);
}

static void on_code_copy(struct jit_process *jit, const struct event *event)
{
	struct jit_code *code = code_map_find(jit->map, event->fields[0]);
	size_t lead = event->fields[0] % 8;
	if (code && code->start == event->fields[0] && !code->bytes &&
	    code->size <= LARGEST_FOLLOWED_FUNCTION && lead + code->size <= event->fields[2])
		code->bytes = g_memdup2((const uint8_t *)event->data[2] + lead, code->size);
}

static void on_chunk_created(struct jit_process *jit, const struct event *event)
{
	if (g_hash_table_size(jit->events->chunks) < MOST_CHUNKS)
		g_hash_table_insert(jit->events->chunks, GSIZE_TO_POINTER(event->fields[0]),
				    GSIZE_TO_POINTER(event->fields[1]));
}

static void on_chunk_destroyed(struct jit_process *jit, const struct event *event)
{
	uint64_t start = event->fields[0];
	void *size = g_hash_table_lookup(jit->events->chunks, GSIZE_TO_POINTER(start));
	code_map_remove(jit->map, start, start + GPOINTER_TO_SIZE(size));
	g_hash_table_remove(jit->events->chunks, GSIZE_TO_POINTER(start));
}

void code_events_take(struct capture *capture, struct process *process, const struct event *event)
{
	static void (*const handlers[])(struct jit_process *, const struct event *) = {
		[EVENT_jit_done] = on_jit_done,
		[EVENT_code_copy] = on_code_copy,
		[EVENT_jit_lines] = on_jit_lines,
		[EVENT_jit_code_buffer] = on_code_buffer,
		[EVENT_jit_chunk_created] = on_chunk_created,
		[EVENT_jit_chunk_destroyed] = on_chunk_destroyed,
		[EVENT_method_name] = on_method_name,
		[EVENT_method_free] = on_method_free,
	};
	unsigned id = event->type->id;
	if (id >= G_N_ELEMENTS(handlers) || !handlers[id])
		return;
	struct jit_process *jit = jit_store_open(capture->stacks.jit, process);
	if (!jit->events) {
		jit->events = g_new0(struct code_events, 1);
		jit->events->methods = g_hash_table_new_full(NULL, NULL, NULL, method_free);
		jit->events->chunks = g_hash_table_new(NULL, NULL);
		jit->free_events = code_events_free;
	}
	jit->now = event->time;
	code_map_advance(jit->map, event->time);
	handlers[id](jit, event);
}
