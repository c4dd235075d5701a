/* Any event with a size, a weight and a stack is a sampled allocation. Native ones are followed to
 * their free, and tagged managed ones to their collection. An exec frees all of a program's, and
 * what is left at the end is live. */
#include "analysis/profile/allocations.h"

#include "analysis/profile/name_coverage.h"

enum { FREED = 1, COLLECTED, REPLACED, ALLOCATED_NATIVELY, ALLOCATED_WITH_TAG, ALLOCATED };

/* Keeps tags apart from addresses. */
#define TAG_BIT (UINT64_C(1) << 63)

struct block {
	/* Its identity and its process. */
	struct key key;
	struct amount amount;
	/* Among the live bytes, and among the allocated ones. */
	struct tally_place place, allocation;
	/* In the list of its process. */
	GList link;
};

struct allocations {
	const struct event_scene *scene;
	struct tallies allocated, live;
	/* A set of struct block. */
	GHashTable *blocks;
	/* Of GQueue, by process. */
	GArray *by_process;
	/* A block has been freed that the profile had already counted. */
	bool is_name_coverage_stale;
};

static void *start(const struct event_scene *scene)
{
	struct allocations *state = g_new0(struct allocations, 1);
	state->scene = scene;
	tallies_init(&state->allocated, profile_part(scene->profile, METRIC_ALLOC_BYTES));
	tallies_init(&state->live, profile_part(scene->profile, METRIC_LIVE_BYTES));
	state->blocks = g_hash_table_new_full(key_hash, key_equal, g_free, NULL);
	state->by_process = g_array_new(FALSE, TRUE, sizeof(GQueue));
	return state;
}

static void finish(void *data)
{
	struct allocations *state = data;
	tallies_clear(&state->allocated);
	tallies_clear(&state->live);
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
	struct amount negative = { -block->amount.samples, -block->amount.weight };
	tallies_adjust(&state->live, block->place, negative);
	if (block->allocation.id)
		sample_times_free_block(&state->allocated.profile->sample_times,
					block->allocation.moment, time);
	state->is_name_coverage_stale |= block->place.is_settled;
	amount_add(&state->live.profile->recorded, negative);
	g_queue_unlink(blocks_of(state, block->key.narrow), &block->link);
	g_hash_table_remove(state->blocks, key);
}

static void release_all(struct allocations *state, const struct stream_event *event)
{
	GQueue *blocks = blocks_of(state, event_scene_process(state->scene, event->thread));
	while (blocks->head)
		release(state, blocks->head->data, event->time);
}

static uint64_t size_of(const struct seen_event *seen)
{
	return seen->event->fields[event_type_field(seen->type, "size", FIELD_TYPE(BYTES))];
}

/* A sample stands for as many allocations of its size as make up its weight. */
static struct stream_sample sample_of(const struct seen_event *seen)
{
	const uint64_t *fields = seen->event->fields;
	uint64_t size = size_of(seen);
	uint64_t weight = fields[event_type_field(seen->type, "weight", FIELD_TYPE(BYTES))];
	/* No allocation is as large as the address space, so that sums stay far from their limit.
	 */
	weight = MIN(weight, UINT64_C(1) << 47);
	uint64_t count = size && size < weight ? (weight + size / 2) / size : 1;
	return (struct stream_sample){
		.time = seen->event->time,
		.weight = weight,
		.count = MIN(count, UINT32_MAX),
		.thread = seen->event->thread,
		.label_set = seen->event->label_set,
		.stack = fields[event_type_field(seen->type, "stack", FIELD_TYPE(STACK))],
	};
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
	const struct event_scene *scene = state->scene;
	/* With --to, live means live at that time. */
	bool is_followed = seen->event->time < scene->window.end;
	if (class == REPLACED) {
		if (is_followed)
			release_all(state, seen->event);
		return NULL;
	}
	struct block block = { .key.wide = is_followed ? identity_of(class, seen) : 0 };
	if (block.key.wide) {
		block.key.narrow = event_scene_process(scene, seen->event->thread);
		release(state, &block, seen->event->time);
	}
	if (class == FREED || class == COLLECTED)
		return NULL;

	struct stream_sample sample = sample_of(seen);
	block.amount = (struct amount){ sample.count, sample.weight };
	if (!profile_record(state->allocated.profile, block.amount))
		return NULL;
	scene->profile->estimating_samples += seen->is_admitted && sample.weight != size_of(seen);
	bool is_in_time = event_scene_holds(scene, seen->event);
	if (is_in_time)
		block.allocation = tallies_add(&state->allocated, &sample);
	if (block.key.wide && profile_record(state->live.profile, block.amount)) {
		if (is_in_time)
			block.place = tallies_add(&state->live, &sample);
		keep(state, &block);
	}
	return NULL;
}

static void settle(void *data)
{
	struct allocations *state = data;
	g_autoptr(GPtrArray) places = g_ptr_array_new();
	GHashTableIter each;
	g_hash_table_iter_init(&each, state->blocks);
	for (struct block *block; g_hash_table_iter_next(&each, (void **)&block, NULL);)
		g_ptr_array_add(places, &block->place);
	tallies_settle(&state->allocated, state->scene, NULL);
	tallies_settle(&state->live, state->scene, places);
	if (state->is_name_coverage_stale)
		name_coverage_retake(state->live.profile);
	state->is_name_coverage_stale = false;
}

const struct event_observer allocation_observer = { start, classify, take, settle, finish };
