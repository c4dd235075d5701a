/* A blob has a name, but one blob holds hundreds of routines, such as the intrinsics. HotSpot lists
 * those for its crash reports, in a variable that only its symbol table leads to. */
#include "stacks/runtimes/hotspot/stubs.h"

#include "stacks/target/image/elf_symbols.h"
#include "stacks/target/image/image_source.h"

#define LIST_SYMBOL "_ZN12StubCodeDesc5_listE"
#define MOST_ROUTINES 4096
#define LONGEST_NAME 96

/* The texts are addresses too. */
struct routine {
	uint64_t group, name, start, end;
};

struct hotspot_stubs {
	const struct hotspot *jvm;
	/* Of struct routine; NULL until needed. */
	GArray *routines;
	/* The variable's address or 0, and the newest entry when the list was read. */
	uint64_t list, newest;
	char name[2 * LONGEST_NAME + 2];
};

struct hotspot_stubs *hotspot_stubs_new(const struct hotspot *jvm)
{
	struct hotspot_stubs *stubs = g_new0(struct hotspot_stubs, 1);
	stubs->jvm = jvm;
	return stubs;
}

void hotspot_stubs_free(struct hotspot_stubs *stubs)
{
	g_clear_pointer(&stubs->routines, g_array_unref);
	g_free(stubs);
}

static void find_list(struct hotspot_stubs *stubs)
{
	const struct engine_target *target = stubs->jvm->target;
	Elf64_Sym symbol;
	stubs->routines = g_array_new(FALSE, FALSE, sizeof(struct routine));
	if (target->file->image &&
	    elf_file_find_symbol(image_file(target->file->image), LIST_SYMBOL, &symbol))
		stubs->list = symbol.st_value + target->load_offset;
}

/* It grows at its head while the compilers start. */
static void read_list(struct hotspot_stubs *stubs)
{
	uint64_t entry = stubs->list ? hotspot_field(stubs->jvm, stubs->list, 8) : 0;
	if (entry == stubs->newest)
		return;
	stubs->newest = entry;
	g_array_set_size(stubs->routines, 0);
	/* The next entry, the group, the name, in Java 8 a number, the start and the end. */
	uint64_t words[6];
	const uint64_t *range = words + (stubs->jvm->version == 8 ? 4 : 3);
	for (; entry && stubs->routines->len < MOST_ROUTINES &&
	       target_memory_read(stubs->jvm->target->memory, entry, words, sizeof(words));
	     entry = words[0]) {
		struct routine routine = { words[1], words[2], range[0], range[1] };
		g_array_append_val(stubs->routines, routine);
		/* It is still being written. */
		if (!routine.end && entry == stubs->newest)
			stubs->newest = 0;
	}
}

static const struct routine *find_routine(struct hotspot_stubs *stubs, uint64_t blob,
					  uint64_t address)
{
	if (!stubs->routines)
		find_list(stubs);
	read_list(stubs);
	for (guint i = 0; i < stubs->routines->len; i++) {
		const struct routine *routine = &g_array_index(stubs->routines, struct routine, i);
		if (blob < routine->start && routine->start <= address && address < routine->end)
			return routine;
	}
	return NULL;
}

static bool read_name(const struct hotspot *jvm, uint64_t address, char name[LONGEST_NAME])
{
	struct target_memory *memory = jvm->target->memory;
	name[memory->read(memory, address, name, LONGEST_NAME - 1)] = '\0';
	for (const char *at = name; *at; at++)
		if (!g_ascii_isprint(*at))
			return false;
	return *name;
}

const char *hotspot_stub_name(struct hotspot_stubs *stubs, const struct engine_frame *frame)
{
	const struct hotspot *jvm = stubs->jvm;
	uint64_t blob = frame->objects[0];
	const struct routine *routine = find_routine(stubs, blob, blob + frame->position);
	char group[LONGEST_NAME], name[LONGEST_NAME];
	if (routine && read_name(jvm, routine->group, group) && read_name(jvm, routine->name, name))
		g_snprintf(stubs->name, sizeof(stubs->name), "%s::%s", group, name);
	else if (!read_name(jvm, frame->objects[1], stubs->name))
		return NULL;
	engine_target_refresh(jvm->target);
	bool is_same = hotspot_field(jvm, blob + jvm->layout->blob_name, 8) == frame->objects[1];
	return is_same ? stubs->name : NULL;
}
