/* Watches some of the JVM's counts, each of which rises before memory is freed. */
#include "stacks/runtimes/hotspot/late.h"

#include "base/clock.h"
#include "stacks/runtimes/engine/access.h"
#include "stacks/runtimes/engine/reuse.h"
#include "stacks/runtimes/engine/source.h"
#include "stacks/runtimes/hotspot/frames.h"
#include "stacks/target/image/elf_symbols.h"
#include "stacks/target/image/image_source.h"

#define COUNTER "java.cls.unloadedClasses"
/* Code is freed after a marking, whose start and end are counted; before Java 20, in a sweep. */
#define CYCLES_SYMBOL "_ZN9CodeCache9_gc_epochE"
#define SWEEPS_SYMBOL "_ZN14NMethodSweeper11_traversalsE"
/* Each stays 0 until a class is redefined. The second is that of Java 8 and 11. */
#define REDEFINITIONS_SYMBOL "_ZN11JvmtiExport19_redefinition_countE"
#define HAS_REDEFINED_SYMBOL "_ZN11JvmtiExport22_has_redefined_a_classE"
#define FIRST_CYCLE 2
#define MOST_COUNTERS 4096

struct late_reads {
	const struct hotspot *jvm;
	struct reuse_count classes, code, collections;
	/* Of the first and the last look at the classes. */
	uint64_t start_time, look_time;
	/* Of a variable that is 0 while no class has been redefined; empty once one may have. */
	struct range redefinitions;
	uint64_t redefinition_look_time;
	struct sightings sightings;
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

/* Empty where the file has no symbols. */
static struct range find_variable(const struct hotspot *jvm, const char *name)
{
	struct image *image = jvm->target->file->image;
	Elf64_Sym symbol;
	if (!image || !elf_file_find_symbol(image_file(image), name, &symbol))
		return (struct range){ 0 };
	return (struct range){ symbol.st_value + jvm->target->load_offset, .size = symbol.st_size };
}

static struct reuse_count find_code_count(const struct hotspot *jvm)
{
	if (jvm->layout->only_collections_free_code)
		return (struct reuse_count){ find_variable(jvm, CYCLES_SYMBOL).start,
					     .value = FIRST_CYCLE };
	return (struct reuse_count){ .address = find_variable(jvm, SWEEPS_SYMBOL).start };
}

static struct range find_redefinitions(const struct hotspot *jvm)
{
	uint64_t flag = jvm->layout->names.can_redefine;
	struct range found =
		find_variable(jvm, jvm->version > 11 ? REDEFINITIONS_SYMBOL : HAS_REDEFINED_SYMBOL);
	return found.size && found.size <= sizeof(uint64_t)
		       ? found
		       : (struct range){ flag, .size = flag != 0 };
}

static void look_at_code(struct late_reads *reads)
{
	reuse_count_read(&reads->code, reads->jvm->target);
	if (!reads->code.address || !reads->jvm->layout->only_collections_free_code)
		reuse_count_read(&reads->collections, reads->jvm->target);
}

/* Code that has run outlasts the next rise of its count. But a sweep that is under way frees what
 * a collection has unloaded. */
static bool is_code_same(const struct late_reads *reads, uint64_t time)
{
	bool has_collected = time < reads->collections.change_time;
	if (reads->jvm->layout->only_collections_free_code)
		return reads->code.address ? time >= reads->code.previous_time : !has_collected;
	return time >= (has_collected ? reads->code.change_time : reads->code.previous_time);
}

static void look_at_classes(struct late_reads *reads)
{
	reads->look_time = clock_now();
	reuse_count_read(&reads->classes, reads->jvm->target);
}

struct late_reads *late_reads_new(const struct hotspot *jvm)
{
	struct late_reads *reads = g_new0(struct late_reads, 1);
	reads->jvm = jvm;
	/* Under -XX:-UsePerfData, any collection may have unloaded a class. */
	reads->classes.address = find_class_counter(jvm) ?: jvm->layout->collections;
	reads->code = find_code_count(jvm);
	reads->collections.address = jvm->layout->collections;
	reads->redefinitions = find_redefinitions(jvm);
	look_at_classes(reads);
	look_at_code(reads);
	reads->start_time = clock_now();
	return reads;
}

void late_reads_free(struct late_reads *reads)
{
	g_free(reads);
}

/* No compilation comes back. But a freed header seems to, between the reuse of its block and the
 * writing of the new one. So it must be in use after the sample too. */
static bool was_code_seen(struct late_reads *reads, const struct engine_frame *frame, uint64_t time,
			  bool needs_proof)
{
	struct sighting *sighting = sightings_note(&reads->sightings, frame, reads->look_time);
	if (!needs_proof || time < sighting->first_time)
		return false;
	if (time >= sighting->last &&
	    (frame->kind == HOTSPOT_STUB || nmethod_is_installed(reads->jvm, frame)))
		sighting->last = reads->look_time;
	return time < sighting->last;
}

static bool was_there(struct late_reads *reads, const struct engine_frame *frame, uint64_t time)
{
	bool is_same = time >= reads->classes.change_time;
	if (frame->kind == HOTSPOT_INTERPRETED)
		return sightings_span(&reads->sightings, frame, &reads->classes, time,
				      reads->look_time) ||
		       is_same;
	is_same &= is_code_same(reads, time);
	return was_code_seen(reads, frame, time, !is_same) || is_same;
}

uint32_t late_reads_review(struct late_reads *reads, uint64_t time, struct stepped_frame *frames,
			   uint32_t count)
{
	look_at_classes(reads);
	look_at_code(reads);
	uint32_t cut = 0;
	for (uint32_t i = 0; i < count; i++) {
		struct engine_frame *frame = &frames[i].raw;
		if (frame->kind > HOTSPOT_STUB || was_there(reads, frame, time))
			continue;
		/* Other code has a frame of another size, which may end at a stale return address.
		 */
		if (!cut && (frame->kind == HOTSPOT_COMPILED_INNERMOST ||
			     (frame->kind != HOTSPOT_INTERPRETED && !is_code_same(reads, time))))
			cut = i + 1;
		*frame = (struct engine_frame){
			.identity = hotspot_marker_identity(HOTSPOT_INTERPRETED),
			.kind = HOTSPOT_INTERPRETED,
		};
	}
	return cut;
}

uint64_t late_reads_class_period(struct late_reads *reads, uint64_t time)
{
	struct range *variable = &reads->redefinitions;
	if (variable->size && time >= reads->redefinition_look_time) {
		reads->redefinition_look_time = clock_now();
		uint64_t value = 0;
		target_memory_read(reads->jvm->target->fresh_memory, variable->start, &value,
				   variable->size);
		variable->size = value ? 0 : variable->size;
	}
	/* The Methods that a redefinition has replaced are freed uncounted. */
	return variable->size ? late_reads_loader_period(reads, time) : 0;
}

uint64_t late_reads_loader_period(struct late_reads *reads, uint64_t time)
{
	if (time >= reads->look_time)
		look_at_classes(reads);
	return time >= reads->classes.change_time ? reads->classes.change_time + 1 : 0;
}

struct site_span late_reads_span(struct late_reads *reads)
{
	look_at_classes(reads);
	return (struct site_span){ reads->classes.change_time, reads->look_time };
}

bool late_reads_see_unloading(struct late_reads *reads, uint64_t time)
{
	look_at_classes(reads);
	return reads->classes.address && reads->classes.change_time > MAX(time, reads->start_time);
}
