/* A sampled change owns the memory that it has made, and loses weight as that goes, part by part.
 */
#include "analysis/profile/mapped_memory.h"

#include "base/text/figures.h"

const struct stream_event_type mapping_change_type = {
	.name = "mapping_change",
	.group = "alloc",
	.field_count = 4,
	.fields = { { "address", FIELD_TYPE(ADDRESS), "" },
		    { "length", FIELD_TYPE(BYTES), "" },
		    { "action", FIELD_TYPE(NUMBER), "" },
		    { "detail", FIELD_TYPE(NUMBER), "" } },
};

struct mapping {
	/* Without an amount if it was never live. */
	struct counted_block counted;
	/* At first; and the bytes that are left. */
	uint64_t weight, size, rest;
	GList link;
};

struct mapped_memory {
	struct block_sums *sums;
	/* By process, a pointer to its struct mapped_ranges; NULL until it has a mapping. */
	GArray *processes;
	/* Of struct mapping. */
	GQueue mappings;
	/* Of the event in hand. */
	uint64_t time;
	bool is_disowning;

	bool has_noted_sparse;
};

static bool has_change_fields(const struct stream_event_type *type, const char *name)
{
	return event_type_is(type, name, 4, FIELD_TYPE(ADDRESS), FIELD_TYPE(BYTES),
			     FIELD_TYPE(NUMBER), FIELD_TYPE(NUMBER));
}

bool event_type_samples_mappings(const struct stream_event_type *type)
{
	return has_change_fields(type, "mapping_sample") &&
	       event_type_field(type, "weight", FIELD_TYPE(BYTES)) >= 0 &&
	       event_type_field(type, "stack", FIELD_TYPE(STACK)) >= 0;
}

bool event_type_changes_mappings(const struct stream_event_type *type)
{
	return has_change_fields(type, mapping_change_type.name) ||
	       event_type_samples_mappings(type);
}

struct mapping_change mapping_change_of(const struct stream_event *event)
{
	const uint64_t *fields = event->fields;
	return (struct mapping_change){ fields[0], fields[1], fields[2], fields[3] };
}

struct mapped_memory *mapped_memory_new(struct block_sums *sums)
{
	struct mapped_memory *memory = g_new0(struct mapped_memory, 1);
	memory->sums = sums;
	memory->processes = g_array_new(FALSE, TRUE, sizeof(struct mapped_ranges *));
	return memory;
}

static struct mapped_ranges **ranges_of(struct mapped_memory *memory, uint32_t process)
{
	return ARRAY_ENTRY(memory->processes, struct mapped_ranges *, process);
}

void mapped_memory_release_all(struct mapped_memory *memory, uint32_t process, uint64_t time)
{
	memory->time = time;
	g_clear_pointer(ranges_of(memory, process), mapped_ranges_free);
}

void mapped_memory_free(struct mapped_memory *memory)
{
	/* At a time past every window, all stays live. */
	for (guint process = 0; process < memory->processes->len; process++)
		mapped_memory_release_all(memory, process, UINT64_MAX);
	g_array_unref(memory->processes);
	g_free(memory);
}

/* A mapping counts as a block until its last byte goes. */
static void release(void *owner, uint64_t size, void *data)
{
	struct mapped_memory *memory = data;
	struct mapping *mapping = owner;
	mapping->rest -= size;
	struct amount part = mapping->counted.amount;
	if (mapping->rest) {
		part.samples = 0;
		part.weight -= (unsigned __int128)mapping->weight * mapping->rest / mapping->size;
	}
	if (memory->is_disowning) {
		/* A part that was freed earlier stays allocated, and keeps the count. */
		struct amount allocated = { size == mapping->size ? part.samples : 0, part.weight };
		block_sums_retract(memory->sums, &mapping->counted, part, allocated);
	} else {
		block_sums_release(memory->sums, &mapping->counted, part, memory->time);
	}
	if (!mapping->rest) {
		g_queue_unlink(&memory->mappings, &mapping->link);
		g_free(mapping);
	}
}

static struct mapping_gain apply(struct mapped_memory *memory, struct mapped_ranges *ranges,
				 struct mapping_change change, struct mapping *owner, uint64_t time)
{
	memory->time = time;
	memory->is_disowning =
		change.action == MAPPING_DISOWNED && time < memory->sums->scene->window.end;
	struct mapping_gain gain = mapped_ranges_apply(ranges, change, owner);
	memory->is_disowning = false;
	return gain;
}

static void note_sparse(const struct event_scene *scene, uint32_t thread, uint64_t size)
{
	const struct segment_process *process =
		segment_process_of(scene->segment, SEGMENT_ENTRY(scene->segment, thread, thread));
	g_autofree char *text =
		g_strdup_printf("pid %u has a range of %s with MAP_NORESERVE, which counts as a "
				"reservation and not as "
				"memory.\nTo see who touches it, record -e page-faults.",
				process->pid, figure_size(size).text);
	profile_add_note(scene->profile, text);
}

void mapped_memory_take(struct mapped_memory *memory, const struct seen_event *seen, bool is_sample)
{
	const struct event_scene *scene = memory->sums->scene;
	struct mapped_ranges **ranges =
		ranges_of(memory, event_scene_process(scene, seen->event->thread));
	*ranges = *ranges ?: mapped_ranges_new(release, memory);
	struct mapping_change change = mapping_change_of(seen->event);
	struct mapping *mapping = is_sample ? g_new0(struct mapping, 1) : NULL;
	struct mapping_gain gain = apply(memory, *ranges, change, mapping, seen->event->time);
	if (mapping && gain.sparse && seen->is_admitted && !memory->has_noted_sparse) {
		note_sparse(scene, seen->event->thread, gain.sparse);
		memory->has_noted_sparse = true;
	}
	if (!mapping || !gain.memory) {
		g_free(mapping);
		return;
	}
	block_sums_add(memory->sums, seen, change.length, gain.memory, &mapping->counted);
	mapping->weight = mapping->counted.amount.weight;
	mapping->size = mapping->rest = gain.memory;
	mapping->link.data = mapping;
	g_queue_push_tail_link(&memory->mappings, &mapping->link);
}

void mapped_memory_take_block(struct mapped_memory *memory, uint32_t process, uint64_t address,
			      uint64_t time)
{
	struct mapped_ranges *ranges = *ranges_of(memory, process);
	if (ranges)
		apply(memory, ranges, mapped_ranges_disowning(ranges, address), NULL, time);
}

void mapped_memory_list_places(struct mapped_memory *memory, GPtrArray *places,
			       GPtrArray *allocations)
{
	for (const GList *link = memory->mappings.head; link; link = link->next) {
		struct mapping *mapping = link->data;
		g_ptr_array_add(places, &mapping->counted.place);
		g_ptr_array_add(allocations, &mapping->counted.allocation);
	}
}
