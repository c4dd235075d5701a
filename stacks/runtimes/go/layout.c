/* Tries each address that a known function of the runtime refers to. The descriptions of types are
 * those of Go's internal/abi/type.go. */
#include "stacks/runtimes/go/layout.h"

#include <glib.h>

#include "stacks/target/image/go_table.h"

#define MOST_REFERENCES 64
#define LONGEST_FUNCTION 4096
#define MOST_FIELDS 128
#define KIND_MASK 31
#define KIND_STRUCT 25

struct references {
	uint64_t addresses[MOST_REFERENCES];
	unsigned count;
};

struct go_type {
	uint64_t size, pointer_bytes;
	uint32_t hash;
	uint8_t flags, alignment, field_alignment, kind;
	uint64_t equal, gc_data;
	uint32_t name, pointer_type;
	/* Only of a struct. */
	uint64_t package, fields, field_count;
};

struct go_field {
	uint64_t name, type, offset;
};

static bool refers_to(const struct references *references, uint64_t address)
{
	for (unsigned i = 0; i < references->count; i++)
		if (references->addresses[i] == address)
			return true;
	return false;
}

static struct references find_references(const struct go_program *program, const char *name)
{
	struct references found = { 0 };
	struct go_function function;
	size_t size = 0;
	const uint8_t *code =
		go_table_find_named(image_go_table(program->image), name, false, &function)
			? image_code(program->image, function.start, &size)
			: NULL;
	if (!code)
		return found;
	size = MIN(MIN(size, function.end.value - function.start.value), LONGEST_FUNCTION);
	uint64_t start = function.start.value - program->bias, target;
	for (size_t at = 0, length; at < size && found.count < MOST_REFERENCES; at += length) {
		length = go_code_reference(code + at, size - at, start + at, &target);
		if (!length)
			break;
		if (target && !refers_to(&found, target))
			found.addresses[found.count++] = target;
	}
	return found;
}

/* To append to it, allgadd needs all three words of the slice. */
uint64_t go_find_all_goroutines(const struct go_program *program)
{
	struct references all = find_references(program, "runtime.allgadd");
	uint64_t slice = 0;
	unsigned count = 0;
	for (const uint64_t *each = all.addresses; each < all.addresses + all.count; each++)
		if (refers_to(&all, *each + 8) && refers_to(&all, *each + 16)) {
			slice = *each;
			count++;
		}
	return count == 1 ? slice : 0;
}

struct g_fields {
	struct target_memory *memory;
	struct go_field list[MOST_FIELDS];
	char names[MOST_FIELDS][16];
	unsigned count;
	/* Before Go 1.19, an offset has a flag below it. */
	unsigned shift;
};

/* A byte of flags, the length, and the text. Before Go 1.17 the length had two bytes. */
static void read_name(struct target_memory *memory, uint64_t address, char *name, size_t room)
{
	uint8_t head[3];
	memset(name, 0, room);
	if (!target_memory_read(memory, address, head, sizeof(head)))
		return;
	size_t length = head[1] ?: head[2];
	if (length >= room || !target_memory_read(memory, address + 2 + !head[1], name, length))
		*name = '\0';
}

static bool read_fields(struct g_fields *fields, uint64_t address)
{
	struct go_type type;
	if (!target_memory_read(fields->memory, address, &type, sizeof(type)) ||
	    (type.kind & KIND_MASK) != KIND_STRUCT || type.field_count < 2 ||
	    type.field_count > MOST_FIELDS ||
	    !target_memory_read(fields->memory, type.fields, fields->list,
				type.field_count * sizeof(*fields->list)))
		return false;
	fields->count = type.field_count;
	for (unsigned i = 0; i < fields->count; i++)
		read_name(fields->memory, fields->list[i].name, fields->names[i],
			  sizeof(fields->names[i]));
	/* The compiler and the linker know where this one is. */
	fields->shift = fields->list[1].offset == 32;
	return g_str_equal(fields->names[1], "stackguard0") &&
	       fields->list[1].offset >> fields->shift == 16;
}

/* The field must have from @least to @most bytes, of which the first @least are read. */
static bool place_field(const struct g_fields *fields, const char *name, uint64_t least,
			uint64_t most, uint16_t *offset, struct go_g_layout *layout)
{
	for (unsigned i = 0; i < fields->count; i++) {
		uint64_t at = fields->list[i].offset >> fields->shift, size;
		if (!g_str_equal(fields->names[i], name))
			continue;
		if (!target_memory_word(fields->memory, fields->list[i].type, &size) ||
		    size < least || size > most || at > GO_G_ROOM - least)
			return false;
		*offset = at;
		layout->size = MAX(layout->size, at + least);
		return true;
	}
	return false;
}

static bool place_fields(const struct g_fields *fields, struct go_g_layout *layout)
{
	layout->size = layout->runs = 0;
	place_field(fields, "trackingSeq", 1, 1, &layout->runs, layout);
	return place_field(fields, "stack", 16, 16, &layout->stack, layout) &&
	       place_field(fields, "m", 8, 8, &layout->m, layout) &&
	       place_field(fields, "sched", 24, GO_G_ROOM, &layout->sched, layout) &&
	       place_field(fields, "atomicstatus", 4, 4, &layout->status, layout) &&
	       place_field(fields, "goid", 8, 8, &layout->id, layout) &&
	       place_field(fields, "waitreason", 1, 1, &layout->reason, layout);
}

static bool read_reason(struct target_memory *memory, uint64_t address, char *reason)
{
	uint64_t text[2];
	if (!target_memory_read(memory, address, text, sizeof(text)) ||
	    text[1] >= GO_WAIT_REASON_SIZE ||
	    (text[1] && !target_memory_read(memory, text[0], reason, text[1])))
		return false;
	for (size_t i = 0; i < text[1]; i++)
		if (!g_ascii_isprint(reason[i]))
			return false;
	return true;
}

/* An array of strings, of which only the first is empty. Its length is not known. */
static bool read_reasons(struct target_memory *memory, uint64_t address, struct go_g_layout *layout)
{
	memset(layout->reasons, 0, sizeof(layout->reasons));
	bool is_known = false;
	for (uint64_t i = 0; i < GO_WAIT_REASONS; i++) {
		char *reason = layout->reasons[i];
		if (!read_reason(memory, address + 16 * i, reason) || !*reason != !i) {
			*reason = '\0';
			break;
		}
		is_known |= g_str_equal(reason, "chan receive");
	}
	return is_known;
}

static bool find_reasons(const struct go_program *program, struct go_g_layout *layout)
{
	/* The second is inlined into the first, unless the program was built without inlining. */
	static const char *const users[] = { "runtime.goroutineheader",
					     "runtime.waitReason.String" };
	for (size_t i = 0; i < G_N_ELEMENTS(users); i++) {
		struct references all = find_references(program, users[i]);
		for (unsigned j = 0; j < all.count; j++)
			if (read_reasons(program->memory, all.addresses[j], layout))
				return true;
	}
	return false;
}

bool go_find_g_layout(const struct go_program *program, struct go_g_layout *layout)
{
	/* It allocates a g, and so has its type. */
	struct references all = find_references(program, "runtime.malg");
	struct g_fields fields = { .memory = program->memory };
	for (unsigned i = 0; i < all.count; i++)
		if (read_fields(&fields, all.addresses[i]))
			return place_fields(&fields, layout) && find_reasons(program, layout);
	return false;
}
