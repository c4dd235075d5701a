/* Watches the JVM's count of unloaded classes, which rises before their memory is freed. */
#include "stacks/runtimes/hotspot/late.h"

#include "base/clock.h"
#include "stacks/runtimes/engine/access.h"
#include "stacks/runtimes/engine/source.h"
#include "stacks/runtimes/hotspot/frames.h"

#define COUNTER "java.cls.unloadedClasses"
#define MOST_COUNTERS 4096
#define SEEN_BITS 13

struct late_walks {
	const struct hotspot *jvm;
	/* The count's address, or 0; its value, and by when it had that. */
	uint64_t counter, count, change_time;
	uint64_t update_time;
	/* A later identity may take an earlier one's slot. */
	struct seen {
		uint64_t identity, time;
	} seen[1 << SEEN_BITS];
};

/* The counters that jstat reads. */
struct counters_header {
	uint32_t unused[6], first_entry, entry_count;
};

struct counter_entry {
	uint32_t size, name, unused[2], value;
};

static uint64_t find_counter(const struct hotspot *jvm)
{
	struct target_memory *memory = jvm->target->memory;
	uint64_t start = hotspot_field(jvm, jvm->layout->names.counters, 8);
	struct counters_header header;
	if (!start || !target_memory_read(memory, start, &header, sizeof(header)))
		return 0;
	uint64_t at = start + header.first_entry;
	struct counter_entry entry;
	for (uint32_t i = 0; i < MIN(header.entry_count, MOST_COUNTERS) &&
			     target_memory_read(memory, at, &entry, sizeof(entry));
	     i++, at += entry.size) {
		char name[sizeof(COUNTER)];
		if (target_memory_read(memory, at + entry.name, name, sizeof(name)) &&
		    memcmp(name, COUNTER, sizeof(name)) == 0)
			return at + entry.value;
	}
	return 0;
}

static void update(struct late_walks *walks)
{
	uint32_t count = 0;
	bool is_read = walks->counter && target_memory_read(walks->jvm->target->fresh_memory,
							    walks->counter, &count, sizeof(count));
	walks->update_time = clock_now();
	if (!walks->counter || (is_read && count != walks->count)) {
		walks->count = count;
		walks->change_time = walks->update_time;
	}
}

struct late_walks *late_walks_new(const struct hotspot *jvm)
{
	struct late_walks *walks = g_new0(struct late_walks, 1);
	walks->jvm = jvm;
	/* Under -XX:-UsePerfData, any collection may have unloaded a class. */
	walks->counter = find_counter(jvm) ?: jvm->layout->collections;
	update(walks);
	return walks;
}

void late_walks_free(struct late_walks *walks)
{
	g_free(walks);
}

static bool was_there(struct late_walks *walks, uint64_t identity, uint64_t time)
{
	struct seen *seen = &walks->seen[identity >> (64 - SEEN_BITS)];
	if (seen->identity != identity)
		*seen = (struct seen){ identity, walks->update_time };
	return time >= MIN(walks->change_time, seen->time);
}

void late_walks_review(struct late_walks *walks, uint64_t time, struct stepped_frame *frames,
		       uint32_t count)
{
	update(walks);
	for (uint32_t i = 0; i < count; i++) {
		struct engine_frame *frame = &frames[i].raw;
		if (frame->kind <= HOTSPOT_COMPILED_INNERMOST &&
		    !was_there(walks, frame->identity, time))
			*frame = (struct engine_frame){
				.identity = hotspot_marker_identity(HOTSPOT_INTERPRETED),
				.kind = HOTSPOT_INTERPRETED,
			};
	}
}
