/* Any event with a size, a weight and a stack is a sampled allocation. Native ones are followed to
 * their free, and tagged managed ones to their collection. Mappings go to mapped_memory.c. An exec
 * frees all of a program's, and what is left at the end is live. */
#include "analysis/profile/allocations.h"

#include "analysis/profile/mapped_memory.h"

enum {
	FREED = 1,
	COLLECTED,
	REPLACED,
	MAPPING_CHANGE,
	MAPPING_SAMPLE,
	ALLOCATED_NATIVELY,
	ALLOCATED_WITH_TAG,
	ALLOCATED
};

/* Keeps tags apart from addresses. */
#define TAG_BIT (UINT64_C(1) << 63)

struct block {
	/* Its identity and its process. */
	struct key key;
	struct counted_block counted;
	/* In the list of its process. */
	GList link;
};

struct allocations {
	struct block_sums sums;
	/* A set of struct block. */
	GHashTable *blocks;
	/* Of GQueue, by process. */
	GArray *by_process;
	struct mapped_memory *mapped;
};

static void *start(const struct event_scene *scene)
{
	struct allocations *state = g_new0(struct allocations, 1);
	block_sums_init(&state->sums, scene);
	state->blocks = g_hash_table_new_full(key_hash, key_equal, g_free, NULL);
	state->by_process = g_array_new(FALSE, TRUE, sizeof(GQueue));
	state->mapped = mapped_memory_new(&state->sums);
	return state;
}

static void finish(void *data)
{
	struct allocations *state = data;
	mapped_memory_free(state->mapped);
	block_sums_clear(&state->sums);
	g_hash_table_unref(state->blocks);
	g_array_unref(state->by_process);
	g_free(state);
}

bool event_type_frees_all(const struct stream_event_type *type)
{
	return event_type_is(type, "program_replaced", 0);
}

static unsigned classify(const struct event_scene *scene, const struct stream_event_type *type)
{
	if (event_type_is(type, "native_free", 1, FIELD_TYPE(ADDRESS)))
		return FREED;
	if (event_type_is(type, "gc_sample_freed", 1, FIELD_TYPE(NUMBER)))
		return COLLECTED;
	if (event_type_frees_all(type))
		return REPLACED;
	if (event_type_changes_mappings(type))
		return event_type_samples_mappings(type) ? MAPPING_SAMPLE : MAPPING_CHANGE;
	if (event_type_field(type, "size", FIELD_TYPE(BYTES)) < 0 ||
	    event_type_field(type, "weight", FIELD_TYPE(BYTES)) < 0 ||
	    event_type_field(type, "stack", FIELD_TYPE(STACK)) < 0)
		return 0;
	if (event_type_field(type, "tag", FIELD_TYPE(NUMBER)) >= 0)
		return ALLOCATED_WITH_TAG;
	return event_type_is(type, "native_allocation", 1, FIELD_TYPE(ADDRESS)) ? ALLOCATED_NATIVELY
										: ALLOCATED;
}

static GQueue *blocks_of(struct allocations *state, uint32_t process)
{
	return ARRAY_ENTRY(state->by_process, GQueue, process);
}

static void keep(struct allocations *state, const struct block *block)
{
	struct block *kept = g_memdup2(block, sizeof(*block));
	kept->link.data = kept;
	g_queue_push_tail_link(blocks_of(state, kept->key.narrow), &kept->link);
	g_hash_table_add(state->blocks, kept);
}

static void release(struct allocations *state, const struct block *key, uint64_t time)
{
	struct block *block = g_hash_table_lookup(state->blocks, key);
	if (!block)
		return;
	block_sums_release(&state->sums, &block->counted, block->counted.amount, time);
	g_queue_unlink(blocks_of(state, block->key.narrow), &block->link);
	g_hash_table_remove(state->blocks, key);
}

static void release_all(struct allocations *state, const struct stream_event *event)
{
	uint32_t process = event_scene_process(state->sums.scene, event->thread);
	GQueue *blocks = blocks_of(state, process);
	while (blocks->head)
		release(state, blocks->head->data, event->time);
	mapped_memory_release_all(state->mapped, process, event->time);
}

static uint64_t identity_of(unsigned class, const struct seen_event *seen)
{
	const uint64_t *fields = seen->event->fields;
	if (class == ALLOCATED_WITH_TAG) {
		uint64_t tag = fields[event_type_field(seen->type, "tag", FIELD_TYPE(NUMBER))];
		return tag ? tag | TAG_BIT : 0;
	}
	return class == ALLOCATED ? 0 : fields[0] | (class == COLLECTED ? TAG_BIT : 0);
}

bool event_type_allocates(const struct stream_event_type *type)
{
	return classify(NULL, type) >= ALLOCATED_NATIVELY;
}

bool event_type_frees(const struct stream_event_type *type)
{
	unsigned class = classify(NULL, type);
	return class == FREED || class == COLLECTED;
}

uint64_t allocation_identity(const struct seen_event *seen)
{
	return identity_of(classify(NULL, seen->type), seen);
}

static const char *take(void *data, unsigned class, const struct seen_event *seen)
{
	struct allocations *state = data;
	const struct event_scene *scene = state->sums.scene;
	uint64_t time = seen->event->time;
	if (class == REPLACED) {
		release_all(state, seen->event);
		return NULL;
	}
	if (class == MAPPING_CHANGE || class == MAPPING_SAMPLE) {
		mapped_memory_take(state->mapped, seen, class == MAPPING_SAMPLE);
		return NULL;
	}
	struct block block = { .key.wide =
				       time < scene->window.end ? identity_of(class, seen) : 0 };
	if (block.key.wide) {
		block.key.narrow = event_scene_process(scene, seen->event->thread);
		release(state, &block, time);
	}
	if (class == FREED || class == COLLECTED)
		return NULL;
	if (class == ALLOCATED_NATIVELY && block.key.wide)
		mapped_memory_take_block(state->mapped, block.key.narrow, block.key.wide, time);
	uint64_t size =
		seen->event->fields[event_type_field(seen->type, "size", FIELD_TYPE(BYTES))];
	if (block_sums_add(&state->sums, seen, size, size, block.key.wide ? &block.counted : NULL))
		keep(state, &block);
	return NULL;
}

static void settle(void *data)
{
	struct allocations *state = data;
	g_autoptr(GPtrArray) live = g_ptr_array_new();
	GHashTableIter each;
	g_hash_table_iter_init(&each, state->blocks);
	for (struct block *block; g_hash_table_iter_next(&each, (void **)&block, NULL);)
		g_ptr_array_add(live, &block->counted.place);
	g_autoptr(GPtrArray) allocations = g_ptr_array_new();
	mapped_memory_list_places(state->mapped, live, allocations);
	block_sums_settle(&state->sums, live, allocations);
}

const struct event_observer allocation_observer = { start, classify, take, settle, finish };
