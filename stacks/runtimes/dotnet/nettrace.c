/* Reads the methods out of .NET's stream of events, in version 4 of the nettrace format. */
#include <string.h>

#include "base/byte_reader.h"
#include "stacks/runtimes/dotnet/names.h"
#include "stacks/runtimes/dotnet/nettrace.h"

#define MAGIC "Nettrace\x14\0\0\0!FastSerialization.1"
#define TRACE_OBJECT_SIZE 48
#define LONGEST_TYPE_NAME 32
/* The runtime writes 100 KiB at most. */
#define LARGEST_BLOCK (CODE_READING_WINDOW / 2)
#define MOST_ENTRY_POINTS 65536
/* Among a method's flags. */
#define IS_DYNAMIC 1

enum tag { TAG_STREAM_END = 1, TAG_BEGIN = 5, TAG_END = 6 };

/* Which fields an event's header has. The others are as in the event before. */
enum {
	HAS_KIND = 1,
	HAS_SEQUENCE = 2,
	HAS_THREAD = 4,
	HAS_STACK = 8,
	HAS_ACTIVITY = 16,
	HAS_RELATED_ACTIVITY = 32,
	HAS_SIZE = 128,
};

/* Followed by the type's name and TAG_END. */
struct object_header {
	uint8_t begin, type_begin, no_type;
	uint32_t version, oldest_reader, name_size;
} __attribute__((packed));

struct block_header {
	uint16_t size, is_compressed;
};

struct event_header {
	uint64_t kind, time, size;
};

/* Followed by the type's name, the method's and its signature. */
struct method_event {
	uint64_t method, module, start;
	uint32_t size, token, flags;
} __attribute__((packed));

static bool take_varint(struct bytes *bytes, uint64_t *number)
{
	*number = 0;
	uint8_t byte = 0;
	for (unsigned shift = 0; shift < 64 && bytes_take(bytes, &byte, 1); shift += 7) {
		*number |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return true;
	}
	return false;
}

/* From UTF-16 with a null at its end. NULL where it has none. */
static char *take_text(struct bytes *bytes)
{
	gunichar2 units[LONGEST_JIT_NAME], unit = 0;
	for (glong count = 0; bytes_take(bytes, &unit, sizeof(unit));) {
		if (!unit)
			return g_utf16_to_utf8(units, count, NULL, NULL, NULL) ?: g_strdup("?");
		if (count < LONGEST_JIT_NAME)
			units[count++] = unit;
	}
	return NULL;
}

static struct jit_name take_method_name(struct bytes *bytes)
{
	g_autofree char *type = take_text(bytes), *method = take_text(bytes);
	g_autofree char *signature = take_text(bytes);
	return type && method ? dotnet_name_of(type, method, signature ?: "")
			      : (struct jit_name){ 0 };
}

static void add_code(struct code_reading *reading, struct jit_code *code)
{
	if (reading->history)
		code_history_add(reading->history, code);
	code_map_add(reading->map, code);
}

static void read_method(struct code_reading *reading, struct bytes body, uint64_t time)
{
	struct method_event event;
	if (!bytes_take(&body, &event, sizeof(event)))
		return;
	g_auto(jit_name) name = take_method_name(&body);
	struct jit_code *code = name.name ? jit_code_new(event.start, event.size, time) : NULL;
	if (!code)
		return;
	jit_name_give(&name, code);
	code->token = event.flags & IS_DYNAMIC ? 0 : event.token;
	code->can_be_freed = event.flags & IS_DYNAMIC && !g_str_has_prefix(name.name, "IL_STUB_");
	add_code(reading, code);
}

static void read_unload(struct code_reading *reading, struct bytes body, uint64_t time)
{
	struct method_event event;
	struct jit_code *code = bytes_take(&body, &event, sizeof(event))
					? jit_code_new(event.start, event.size, time)
					: NULL;
	if (!code)
		return;
	code->is_freed = true;
	add_code(reading, code);
}

/* The runtime has looked for a method's precompiled code. It gives 0 where there is none. */
static void read_entry_point(struct code_reading *reading, struct bytes body, uint64_t time)
{
	if (!bytes_skip(&body, sizeof(uint64_t)))
		return;
	g_auto(jit_name) name = take_method_name(&body);
	uint64_t start;
	if (!name.name || !bytes_take(&body, &start, sizeof(start)) || !start ||
	    reading->entry_points.length >= MOST_ENTRY_POINTS)
		return;
	struct jit_code *code = jit_code_new(start, 1, time);
	if (!code)
		return;
	jit_name_give(&name, code);
	g_queue_push_tail(&reading->entry_points, code);
}

static void begin_rundown(struct code_reading *reading, struct bytes body, uint64_t time)
{
	reading->is_inside_rundown = true;
}

static void end_rundown(struct code_reading *reading, struct bytes body, uint64_t time)
{
	reading->is_inside_rundown = false;
}

static const struct {
	const char *provider;
	uint32_t id;
	void (*read)(struct code_reading *reading, struct bytes body, uint64_t time);
} events[] = {
	{ DOTNET_PROVIDER, 143, read_method },
	{ DOTNET_PROVIDER, 144, read_unload },
	{ DOTNET_PROVIDER, 159, read_entry_point },
	{ DOTNET_RUNDOWN_PROVIDER, 144, read_method },
	{ DOTNET_RUNDOWN_PROVIDER, 146, end_rundown },
	{ DOTNET_RUNDOWN_PROVIDER, 148, begin_rundown },
};

/* A stream numbers the kinds of event that it holds, from 1. */
static void define_kind(struct code_reading *reading, struct bytes body)
{
	uint32_t kind, id;
	g_autofree char *provider =
		bytes_take(&body, &kind, sizeof(kind)) ? take_text(&body) : NULL;
	if (!provider || !bytes_take(&body, &id, sizeof(id)) || kind >= sizeof(reading->kinds))
		return;
	for (size_t i = 0; i < G_N_ELEMENTS(events); i++)
		if (events[i].id == id && g_str_equal(events[i].provider, provider))
			reading->kinds[kind] = i + 1;
}

static bool take_event_header(struct bytes *bytes, struct event_header *header)
{
	uint8_t has;
	if (!bytes_take(bytes, &has, 1) || (has & HAS_KIND && !take_varint(bytes, &header->kind)))
		return false;
	uint64_t number = 0;
	/* The last of these is the time since the event before. */
	int count = 3 * !!(has & HAS_SEQUENCE) + !!(has & HAS_THREAD) + !!(has & HAS_STACK) + 1;
	while (count--)
		if (!take_varint(bytes, &number))
			return false;
	header->time += number;
	size_t activities = !!(has & HAS_ACTIVITY) + !!(has & HAS_RELATED_ACTIVITY);
	return bytes_skip(bytes, 16 * activities) &&
	       (!(has & HAS_SIZE) || take_varint(bytes, &header->size));
}

static bool read_block(struct code_reading *reading, struct bytes block, bool defines_kinds)
{
	struct block_header start;
	if (!bytes_take(&block, &start, sizeof(start)) || !(start.is_compressed & 1) ||
	    !bytes_skip(&block, start.size - sizeof(start)))
		return false;
	for (struct event_header header = { 0 }; block.left;) {
		if (!take_event_header(&block, &header) || header.size > block.left)
			return false;
		struct bytes body = { block.at, header.size };
		unsigned row =
			header.kind < sizeof(reading->kinds) ? reading->kinds[header.kind] : 0;
		if (defines_kinds)
			define_kind(reading, body);
		else if (row)
			events[row - 1].read(reading, body,
					     code_reading_time(reading, header.time));
		bytes_skip(&block, header.size);
	}
	return true;
}

static size_t refuse(struct code_reading *reading, const char *problem)
{
	reading->problem = problem;
	return 0;
}

/* Returns its size, or 0 where it is not yet whole. */
static size_t read_object(struct code_reading *reading, const struct bytes all)
{
	if (all.left && *all.at == TAG_STREAM_END)
		return reading->is_inside_rundown
			       ? refuse(reading, "the runtime had no room for all its methods")
			       : 0;
	struct bytes rest = all;
	struct object_header header;
	if (!bytes_take(&rest, &header, sizeof(header)))
		return 0;
	if (header.begin != TAG_BEGIN || header.name_size > LONGEST_TYPE_NAME)
		return refuse(reading, "an object has no header");
	char type[LONGEST_TYPE_NAME + 1] = "";
	if (!bytes_take(&rest, type, header.name_size) || !bytes_skip(&rest, 1))
		return 0;
	uint32_t size = TRACE_OBJECT_SIZE;
	/* Any other is a block, which starts at a multiple of 4 in the stream. */
	if (!g_str_equal(type, "Trace") &&
	    !(bytes_take(&rest, &size, sizeof(size)) &&
	      bytes_skip(&rest, -(reading->position + all.left - rest.left) % 4)))
		return 0;
	if (size > LARGEST_BLOCK)
		return refuse(reading, "a block is too large");
	if (size >= rest.left)
		return 0;
	bool defines_kinds = g_str_equal(type, "MetadataBlock");
	if (rest.at[size] != TAG_END ||
	    ((defines_kinds || g_str_equal(type, "EventBlock")) &&
	     !read_block(reading, (struct bytes){ rest.at, size }, defines_kinds)))
		return refuse(reading, "a block is damaged");
	return all.left - rest.left + size + 1;
}

static size_t read_magic(struct code_reading *reading, struct bytes bytes)
{
	const size_t size = sizeof(MAGIC) - 1;
	if (bytes.left < size)
		return 0;
	if (memcmp(bytes.at, MAGIC, size) != 0)
		return refuse(reading, "it does not begin as version 4 of nettrace does");
	reading->has_header = true;
	return size;
}

uint64_t nettrace_read(struct code_reading *reading, const uint8_t *bytes, size_t size)
{
	struct bytes rest = { bytes, size };
	for (size_t step;
	     (step = (reading->has_header ? read_object : read_magic)(reading, rest));) {
		reading->position += step;
		bytes_skip(&rest, step);
	}
	return size - rest.left;
}
