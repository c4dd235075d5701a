/* Follows each process's ranges until its first admitted change, and writes them ahead of that.
 * From then on the copy gets every change. */
#include "analysis/export/part_mappings.h"

#include "analysis/profile/mapped_memory.h"

struct process_ranges {
	struct mapped_ranges *ranges;
	bool is_copied;
};

struct part_mappings {
	const struct part_scene *scene;
	/* Of struct process_ranges, by process. */
	GArray *processes;
};

static void clear_ranges(void *ranges)
{
	g_clear_pointer(&((struct process_ranges *)ranges)->ranges, mapped_ranges_free);
}

struct part_mappings *part_mappings_new(const struct part_scene *scene)
{
	struct part_mappings *mappings = g_new(struct part_mappings, 1);
	*mappings = (struct part_mappings){ scene, g_array_new(FALSE, TRUE,
							       sizeof(struct process_ranges)) };
	g_array_set_clear_func(mappings->processes, clear_ranges);
	return mappings;
}

void part_mappings_free(struct part_mappings *mappings)
{
	g_array_unref(mappings->processes);
	g_free(mappings);
}

/* At the time of @cause, and from no thread in particular. */
static void write_change(const struct part_scene *scene, const struct stream_event *cause,
			 struct mapping_change change, bool is_earlier)
{
	struct stream_event event = {
		.time = cause->time,
		.type = stream_intern_event_type(scene->stream, &mapping_change_type),
		.thread = excerpt_anonymous_thread(scene->excerpt, cause->thread),
		.is_earlier = is_earlier,
		.fields = { change.start, change.length, change.action, change.detail },
	};
	stream_add_event(scene->stream, &event);
}

static void ignore_release(void *owner, uint64_t size, void *unused)
{
}

void part_mappings_take(struct part_mappings *mappings, const struct seen_event *seen,
			uint32_t process)
{
	const struct part_scene *scene = mappings->scene;
	if (seen->event->time >= scene->window.end)
		return;
	struct process_ranges *own =
		ARRAY_ENTRY(mappings->processes, struct process_ranges, process);
	own->ranges = own->ranges ?: mapped_ranges_new(ignore_release, NULL);
	struct mapping_change change = mapping_change_of(seen->event);
	if (seen->is_admitted && !own->is_copied) {
		g_autoptr(GArray) earlier = mapped_ranges_describe(own->ranges);
		for (guint i = 0; i < earlier->len; i++)
			write_change(scene, seen->event,
				     g_array_index(earlier, struct mapping_change, i), true);
		own->is_copied = true;
	} else if (!seen->is_admitted && own->is_copied) {
		write_change(scene, seen->event, change, seen->event->is_earlier);
	}
	/* Any owner marks a range that the copy may count. */
	mapped_ranges_apply(own->ranges, change, seen->is_admitted ? mappings : NULL);
}

void part_mappings_take_block(struct part_mappings *mappings, const struct seen_event *seen,
			      uint32_t process, uint64_t address)
{
	struct mapped_ranges *ranges =
		ARRAY_ENTRY(mappings->processes, struct process_ranges, process)->ranges;
	if (!ranges || seen->event->time >= mappings->scene->window.end)
		return;
	struct mapping_change change = mapped_ranges_disowning(ranges, address);
	mapped_ranges_apply(ranges, change, NULL);
	if (change.length && !seen->is_admitted)
		write_change(mappings->scene, seen->event, change, false);
}
