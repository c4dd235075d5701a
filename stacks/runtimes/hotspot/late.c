/* Watches two of the JVM's counts, each of which rises before memory is freed. */
#include "stacks/runtimes/hotspot/late.h"

#include "base/clock.h"
#include "stacks/runtimes/engine/access.h"
#include "stacks/runtimes/engine/source.h"
#include "stacks/runtimes/hotspot/frames.h"
#include "stacks/target/image/elf_symbols.h"
#include "stacks/target/image/image_source.h"

#define COUNTER "java.cls.unloadedClasses"
/* Code that has run is freed only after another marking cycle; before Java 20, another sweep. */
#define CYCLES_SYMBOL "_ZN9CodeCache9_gc_epochE"
#define SWEEPS_SYMBOL "_ZN14NMethodSweeper11_traversalsE"
#define MOST_COUNTERS 4096
#define SEEN_BITS 13

struct counter {
	/* With no address, it may change at any time. */
	uint64_t address;
	uint32_t value;
	/* By when it had that value. */
	uint64_t change_time;
};

struct late_walks {
	const struct hotspot *jvm;
	struct counter classes, code;
	uint64_t start_time, update_time;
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

static uint64_t find_class_counter(const struct hotspot *jvm)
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

static uint64_t find_code_counter(const struct hotspot *jvm)
{
	struct image *image = jvm->target->file->image;
	bool is_by_collections = jvm->layout->only_collections_free_code;
	Elf64_Sym symbol;
	if (image &&
	    elf_file_find_symbol(image_file(image),
				 is_by_collections ? CYCLES_SYMBOL : SWEEPS_SYMBOL, &symbol))
		return symbol.st_value + jvm->target->load_offset;
	return is_by_collections ? jvm->layout->collections : 0;
}

static void update_counter(const struct hotspot *jvm, struct counter *counter)
{
	uint32_t value = 0;
	if (!counter->address || (target_memory_read(jvm->target->fresh_memory, counter->address,
						     &value, sizeof(value)) &&
				  value != counter->value)) {
		counter->value = value;
		counter->change_time = clock_now();
	}
}

static void update(struct late_walks *walks)
{
	update_counter(walks->jvm, &walks->classes);
	update_counter(walks->jvm, &walks->code);
	walks->update_time = clock_now();
}

struct late_walks *late_walks_new(const struct hotspot *jvm)
{
	struct late_walks *walks = g_new0(struct late_walks, 1);
	walks->jvm = jvm;
	/* Under -XX:-UsePerfData, any collection may have unloaded a class. */
	walks->classes.address = find_class_counter(jvm) ?: jvm->layout->collections;
	walks->code.address = find_code_counter(jvm);
	update(walks);
	walks->start_time = walks->update_time;
	return walks;
}

void late_walks_free(struct late_walks *walks)
{
	g_free(walks);
}

static bool was_there(struct late_walks *walks, const struct engine_frame *frame, uint64_t time,
		      bool code_is_same)
{
	struct seen *seen = &walks->seen[frame->identity >> (64 - SEEN_BITS)];
	if (seen->identity != frame->identity)
		*seen = (struct seen){ frame->identity, walks->update_time };
	return time >= seen->time || (time >= walks->classes.change_time &&
				      (frame->kind == HOTSPOT_INTERPRETED || code_is_same));
}

void late_walks_review(struct late_walks *walks, uint64_t time, enum engine_step end,
		       struct stepped_frame *frames, uint32_t count)
{
	update(walks);
	/* Nothing is known of the time before the first look. There, a walk that has proved each
	 * caller must do. */
	bool code_is_same = time >= walks->code.change_time ||
			    (time < walks->start_time && end == ENGINE_STEPPED);
	for (uint32_t i = 0; i < count; i++) {
		struct engine_frame *frame = &frames[i].raw;
		if (frame->kind <= HOTSPOT_STUB && !was_there(walks, frame, time, code_is_same))
			*frame = (struct engine_frame){
				.identity = hotspot_marker_identity(HOTSPOT_INTERPRETED),
				.kind = HOTSPOT_INTERPRETED,
			};
	}
}
