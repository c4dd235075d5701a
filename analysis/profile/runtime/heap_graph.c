/* A graph lives from a snapshot's first event to its last, and then shrinks to sums by class. */
#include "analysis/profile/runtime/heap_graph.h"

#include "analysis/profile/runtime/heap_paths.h"

/* GLib's arrays count in 32 bits. Past this a snapshot is marked as incomplete. */
#define MOST_ELEMENTS (1u << 30)

void heap_graph_free(struct heap_graph *graph)
{
	key_table_clear(&graph->addresses);
	g_array_unref(graph->objects);
	g_array_unref(graph->references);
	g_array_unref(graph->roots);
	g_free(graph);
}

void heap_graph_take_begin(struct runtime_reading *reading, const struct seen_event *seen)
{
	g_clear_pointer(&reading->thread->heap_graph, heap_graph_free);
	reading->thread->process->is_taking_snapshot = true;
	if (!seen->is_admitted)
		return;
	struct heap_graph *graph = reading->thread->heap_graph = g_new0(struct heap_graph, 1);
	key_table_init(&graph->addresses);
	graph->objects = g_array_new(FALSE, FALSE, sizeof(struct heap_object));
	graph->references = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	graph->roots = g_array_new(FALSE, FALSE, sizeof(struct heap_root));
}

void heap_graph_take_object(struct runtime_reading *reading, const struct seen_event *seen)
{
	struct heap_graph *graph = reading->thread->heap_graph;
	if (!graph || MAX(graph->objects->len, graph->references->len) >= MOST_ELEMENTS)
		return;
	const uint64_t *fields = seen->event->fields;
	graph->record_count++;
	uint32_t id = key_table_intern(&graph->addresses, (struct key){ .wide = fields[0] }, NULL);
	if (id > graph->objects->len) {
		struct heap_object object = { fields[2], graph->references->len,
					      reading_find(reading, SPACE_CLASS, fields[1]) };
		g_array_append_val(graph->objects, object);
	}
	if (id == graph->objects->len)
		g_array_append_vals(graph->references, seen->event->arrays[4], fields[4]);
}

void heap_graph_take_root(struct runtime_reading *reading, const struct seen_event *seen)
{
	struct heap_graph *graph = reading->thread->heap_graph;
	if (!graph || graph->roots->len >= MOST_ELEMENTS)
		return;
	graph->record_count++;
	struct heap_root root = { seen->event->fields[0], (uint32_t)seen->event->fields[1],
				  reading_string(reading, seen, 2) };
	g_array_append_val(graph->roots, root);
}

void heap_graph_take_end(struct runtime_reading *reading, const struct seen_event *seen)
{
	struct runtime_thread *thread = reading->thread;
	if (!thread->heap_graph)
		return;
	struct heap_snapshot *snapshot = heap_snapshot_new(thread->heap_graph);
	snapshot->pid = thread->process->pid;
	snapshot->is_whole = thread->heap_graph->record_count == seen->event->fields[0];
	g_clear_pointer(&thread->heap_graph, heap_graph_free);

	GPtrArray *heaps = reading->summary->heaps;
	guint *place = &thread->process->heap_number;
	if (*place) {
		heap_snapshot_free(heaps->pdata[*place - 1]);
		heaps->pdata[*place - 1] = snapshot;
	} else {
		g_ptr_array_add(heaps, snapshot);
		*place = heaps->len;
	}
}
