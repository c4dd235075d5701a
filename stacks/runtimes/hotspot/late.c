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
#define FIRST_CYCLE 2
#define MOST_COUNTERS 4096
#define SEEN_BITS 13

struct counter {
	/* With no address, it may change at any time. */
	uint64_t address;
	uint32_t value;
	/* By when it had that value. */
	uint64_t change_time;
};

struct late_reads {
	const struct hotspot *jvm;
	struct counter classes, code;
	/* Of the first and the last look at the classes. */
	uint64_t start_time, look_time;
	bool may_redefine;
	uint64_t redefinition_look_time;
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

/* With the value that it starts from. */
static struct counter find_code_counter(const struct hotspot *jvm)
{
	struct image *image = jvm->target->file->image;
	bool is_by_collections = jvm->layout->only_collections_free_code;
	Elf64_Sym symbol;
	if (image &&
	    elf_file_find_symbol(image_file(image),
				 is_by_collections ? CYCLES_SYMBOL : SWEEPS_SYMBOL, &symbol))
		return (struct counter){ symbol.st_value + jvm->target->load_offset,
					 .value = is_by_collections ? FIRST_CYCLE : 0 };
	return (struct counter){ .address = is_by_collections ? jvm->layout->collections : 0 };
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

static void look_at_classes(struct late_reads *reads)
{
	reads->look_time = clock_now();
	update_counter(reads->jvm, &reads->classes);
}

struct late_reads *late_reads_new(const struct hotspot *jvm)
{
	struct late_reads *reads = g_new0(struct late_reads, 1);
	reads->jvm = jvm;
	/* Under -XX:-UsePerfData, any collection may have unloaded a class. */
	reads->classes.address = find_class_counter(jvm) ?: jvm->layout->collections;
	reads->code = find_code_counter(jvm);
	reads->may_redefine = !jvm->layout->names.can_redefine;
	look_at_classes(reads);
	update_counter(jvm, &reads->code);
	reads->start_time = clock_now();
	return reads;
}

void late_reads_free(struct late_reads *reads)
{
	g_free(reads);
}

static bool was_there(struct late_reads *reads, const struct engine_frame *frame, uint64_t time)
{
	struct seen *seen = &reads->seen[frame->identity >> (64 - SEEN_BITS)];
	if (seen->identity != frame->identity)
		*seen = (struct seen){ frame->identity, reads->look_time };
	return time >= seen->time ||
	       (time >= reads->classes.change_time &&
		(frame->kind == HOTSPOT_INTERPRETED || time >= reads->code.change_time));
}

bool late_reads_review(struct late_reads *reads, uint64_t time, struct stepped_frame *frames,
		       uint32_t count)
{
	look_at_classes(reads);
	update_counter(reads->jvm, &reads->code);
	bool has_proof = true;
	for (uint32_t i = 0; i < count; i++) {
		struct engine_frame *frame = &frames[i].raw;
		if (frame->kind > HOTSPOT_STUB || was_there(reads, frame, time))
			continue;
		/* Other code has a frame of another size, which may end at a stale return address.
		 * A caller has at least been found to follow a call. */
		has_proof &= frame->kind != HOTSPOT_COMPILED_INNERMOST || !reads->code.address;
		*frame = (struct engine_frame){
			.identity = hotspot_marker_identity(HOTSPOT_INTERPRETED),
			.kind = HOTSPOT_INTERPRETED,
		};
	}
	return has_proof;
}

uint64_t late_reads_class_period(struct late_reads *reads, uint64_t time)
{
	const struct hotspot *jvm = reads->jvm;
	if (!reads->may_redefine && time >= reads->redefinition_look_time) {
		reads->redefinition_look_time = clock_now();
		uint8_t flag;
		reads->may_redefine =
			target_memory_read(jvm->target->fresh_memory,
					   jvm->layout->names.can_redefine, &flag, 1) &&
			flag;
	}
	/* The Methods that a redefinition has replaced are freed uncounted. */
	if (reads->may_redefine)
		return 0;
	if (time >= reads->look_time)
		look_at_classes(reads);
	return time >= reads->classes.change_time ? reads->classes.change_time + 1 : 0;
}

bool late_reads_see_unloading(struct late_reads *reads, uint64_t time)
{
	look_at_classes(reads);
	return reads->classes.address && reads->classes.change_time > MAX(time, reads->start_time);
}
