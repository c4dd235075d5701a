/* Searches breadth first, from lasting roots before passing ones, so that an object which a static
 * field holds is not blamed on a stack. Objects reached through the same classes share a path. */
#include "analysis/profile/runtime/heap_paths.h"

#include <profd/agent.h>

#include "analysis/profile/order.h"

#define MOST_STEPS 24

enum root_rank { RANK_LASTING, RANK_RUNTIME, RANK_PASSING, RANK_WEAK, RANK_COUNT };

struct search {
	struct heap_graph *graph;
	/* A tree whose values are holders at the top, and classes below. */
	struct key_table paths;
	/* By the object's number; 0 until it is reached. */
	uint32_t *path_of;
	uint32_t *queue;
	uint32_t queued, visited;
};

static const struct heap_object *object_at(const struct heap_graph *graph, uint32_t id)
{
	return &g_array_index(graph->objects, struct heap_object, id - 1);
}

static enum root_rank rank_of(uint32_t type)
{
	uint8_t kind = (uint8_t)type;
	if (type & PROFD_ROOT_WEAK)
		return RANK_WEAK;
	if (kind == PROFD_ROOT_OTHER || kind == PROFD_ROOT_HANDLE)
		return RANK_LASTING;
	return kind == PROFD_ROOT_MISC ? RANK_RUNTIME : RANK_PASSING;
}

static uint32_t extend(struct key_table *paths, uint32_t path, uint32_t class)
{
	unsigned length = 0;
	uint32_t gap = 0;
	for (uint32_t step = path; paths->keys[step].narrow; step = paths->keys[step].narrow) {
		if (paths->keys[step].wide == class)
			return step;
		gap = paths->keys[step].wide == HEAP_PATH_GAP ? step : gap;
		length++;
	}
	if (!gap && length == MOST_STEPS)
		gap = key_table_intern_child(paths, path, HEAP_PATH_GAP);
	return key_table_intern_child(paths, gap ?: path, class);
}

static void reach(struct search *search, uint64_t address, uint32_t from)
{
	struct heap_graph *graph = search->graph;
	uint32_t id = key_table_intern(&graph->addresses, (struct key){ .wide = address }, NULL);
	if (id > graph->objects->len || search->path_of[id])
		return;
	search->path_of[id] = extend(&search->paths, from, object_at(graph, id)->class);
	search->queue[search->queued++] = id;
}

static void search_from(struct search *search, enum root_rank rank)
{
	const struct heap_graph *graph = search->graph;
	for (guint i = 0; i < graph->roots->len; i++) {
		const struct heap_root *root = &g_array_index(graph->roots, struct heap_root, i);
		if (rank_of(root->type) == rank)
			reach(search, root->address,
			      key_table_intern_child(&search->paths, 0, root->holder));
	}
	while (search->visited < search->queued) {
		uint32_t id = search->queue[search->visited++];
		uint32_t end = id < graph->objects->len ? object_at(graph, id + 1)->first_reference
							: graph->references->len;
		for (uint32_t i = object_at(graph, id)->first_reference; i < end; i++)
			reach(search, g_array_index(graph->references, uint64_t, i),
			      search->path_of[id]);
	}
}

static void spell_path(const struct key_table *paths, uint32_t step, struct heap_class *class)
{
	for (; paths->keys[step].narrow; step = paths->keys[step].narrow) {
		uint32_t value = paths->keys[step].wide;
		g_array_prepend_val(class->path, value);
	}
	class->holder = paths->keys[step].wide;
}

static void class_clear(void *data)
{
	g_array_unref(((struct heap_class *)data)->path);
}

static int compare_classes(const void *left, const void *right)
{
	const struct heap_class *a = left, *b = right;
	return COMPARE(b->bytes, a->bytes);
}

static void sum_by_class(const struct search *search, struct heap_snapshot *snapshot)
{
	g_auto(key_table) numbers;
	key_table_init(&numbers);
	g_autofree uint64_t *path_bytes = g_new0(uint64_t, search->paths.count + 1);
	g_autoptr(GArray) best_paths = g_array_new(FALSE, TRUE, sizeof(uint32_t));
	for (uint32_t id = 1; id <= search->graph->objects->len; id++) {
		const struct heap_object *object = object_at(search->graph, id);
		uint32_t number =
			key_table_intern(&numbers, (struct key){ .wide = object->class }, NULL);
		if (number > snapshot->classes->len) {
			struct heap_class new = { .class = object->class,
						  .path = g_array_new(FALSE, FALSE,
								      sizeof(uint32_t)) };
			g_array_append_val(snapshot->classes, new);
		}
		struct heap_class *class =
			&g_array_index(snapshot->classes, struct heap_class, number - 1);
		class->objects++;
		sum_add(&class->bytes, object->size);
		sum_add(&snapshot->bytes, object->size);
		uint32_t path = search->path_of[id];
		sum_add(&path_bytes[path], object->size);
		if (path && path_bytes[path] > class->path_bytes) {
			class->path_bytes = path_bytes[path];
			*ARRAY_ENTRY(best_paths, uint32_t, number - 1) = path;
		}
	}
	for (guint i = 0; i < best_paths->len; i++)
		if (g_array_index(best_paths, uint32_t, i))
			spell_path(&search->paths, g_array_index(best_paths, uint32_t, i),
				   &g_array_index(snapshot->classes, struct heap_class, i));
}

struct heap_snapshot *heap_snapshot_new(struct heap_graph *graph)
{
	g_autofree uint32_t *path_of = g_new0(uint32_t, graph->objects->len + 1);
	g_autofree uint32_t *queue = g_new(uint32_t, graph->objects->len + 1);
	struct search search = { .graph = graph, .path_of = path_of, .queue = queue };
	key_table_init(&search.paths);
	for (enum root_rank rank = 0; rank < RANK_COUNT; rank++)
		search_from(&search, rank);

	struct heap_snapshot *snapshot = g_new0(struct heap_snapshot, 1);
	snapshot->objects = graph->objects->len;
	snapshot->classes = g_array_new(FALSE, FALSE, sizeof(struct heap_class));
	g_array_set_clear_func(snapshot->classes, class_clear);
	sum_by_class(&search, snapshot);
	g_array_sort(snapshot->classes, compare_classes);
	key_table_clear(&search.paths);
	return snapshot;
}

const char *heap_step_name(const struct profile *profile, uint32_t step)
{
	return step == HEAP_PATH_GAP
		       ? "..."
		       : managed_name(profile, runtime_managed(profile->runtime, step)->name);
}
