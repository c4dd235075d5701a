/* Reads the records of a jitdump file. */
#include <string.h>

#include "base/byte_reader.h"
#include "stacks/runtimes/jit/code_format.h"

#define JITDUMP_MAGIC 0x4a695444
#define STAMPS_ARE_CYCLES 1
/* In a table of lines, this name stands for the file of the entry before. */
#define SAME_FILE "\xff"
/* V8 and Dart put this into the header's padding. They give a line's address as it will be in the
 * file that `perf inject` makes, where an ELF header comes before the code. */
#define SHIFTING_WRITER 0xdeadbeef
#define LINE_SHIFT 64

enum record_kind { CODE_LOAD, CODE_MOVE, CODE_LINES };

struct file_header {
	uint32_t magic, version, size, machine, padding, pid;
	uint64_t time, flags;
};

struct record_header {
	uint32_t kind, size;
	uint64_t time;
};

/* Followed by the name and the instructions. */
struct code_load {
	uint32_t pid, tid;
	uint64_t mapped_at, start, size, index;
};

struct code_move {
	uint32_t pid, tid;
	uint64_t mapped_at, old_start, new_start, size, index;
};

struct line_table {
	uint64_t start, count;
};

/* Followed by the file's name. */
struct line_entry {
	uint64_t address;
	uint32_t line, column;
};

/* NULL where it has no end. */
static const char *take_text(struct bytes *bytes)
{
	const char *text = (const char *)bytes->at;
	return bytes_skip(bytes, strnlen(text, bytes->left) + 1) ? text : NULL;
}

/* V8 gives its baseline code, which it marks as in "JS:^parse", the offsets of the bytecode. */
static bool has_lines_of_bytecode(const struct code_reading *reading, const char *name)
{
	const char *colon = strchr(name, ':');
	return reading->has_shifted_lines && colon && colon[1] == '^';
}

/* False where a line lies outside the code. V8 11 can damage a table as it writes it. */
static bool shift_lines(const struct code_reading *reading, GArray *lines, uint32_t size)
{
	uint32_t lowest = UINT32_MAX, highest = 0;
	for (guint i = 0; i < lines->len; i++) {
		lowest = MIN(lowest, g_array_index(lines, struct jit_line, i).offset);
		highest = MAX(highest, g_array_index(lines, struct jit_line, i).offset);
	}
	uint32_t shift = reading->has_shifted_lines && lowest >= LINE_SHIFT ? LINE_SHIFT : 0;
	for (guint i = 0; i < lines->len; i++)
		g_array_index(lines, struct jit_line, i).offset -= shift;
	return !reading->has_shifted_lines || highest <= size + shift;
}

static void read_load(struct code_reading *reading, struct bytes body, uint64_t time)
{
	g_autoptr(GArray) lines = g_steal_pointer(&reading->lines);
	struct code_load load;
	const char *name = bytes_take(&body, &load, sizeof(load)) ? take_text(&body) : NULL;
	struct jit_code *code = name ? jit_code_new(load.start, load.size, time) : NULL;
	if (!code)
		return;
	jit_code_set_name(code, name, SIZE_MAX);
	if (code->size <= MIN(body.left, LARGEST_FOLLOWED_FUNCTION))
		code->bytes = g_memdup2(body.at, code->size);
	if (lines && reading->lines_address == code->start &&
	    !has_lines_of_bytecode(reading, name) && shift_lines(reading, lines, code->size))
		jit_code_set_lines(code, g_steal_pointer(&lines));
	reading->has_news = true;
	code_map_add(reading->map, code);
}

/* The old address keeps its name until other code takes it. */
static void read_move(struct code_reading *reading, struct bytes body, uint64_t time)
{
	struct code_move move;
	const struct jit_code *old = bytes_take(&body, &move, sizeof(move))
					     ? code_map_newest(reading->map, move.old_start)
					     : NULL;
	struct jit_code *code = old ? jit_code_new(move.new_start, move.size, time) : NULL;
	if (!code)
		return;
	jit_code_copy_name(code, old);
	code->lines = old->lines && !old->call_sites ? g_array_ref(old->lines) : NULL;
	code_map_add(reading->map, code);
}

/* A GRefString. V8 names a module by its URL. */
static char *intern_file(const char *name)
{
	g_autofree char *path =
		g_str_has_prefix(name, "file:") ? g_filename_from_uri(name, NULL, NULL) : NULL;
	return g_ref_string_new_intern(path ?: name);
}

/* A table with a damaged entry is dropped whole. */
static void read_lines(struct code_reading *reading, struct bytes body)
{
	struct line_table table;
	if (!bytes_take(&body, &table, sizeof(table)))
		return;
	code_reading_clear(reading);
	g_autoptr(GArray) lines = jit_lines_new();
	g_autoptr(GRefString) file = NULL;
	const char *last_name = NULL;
	struct line_entry entry;
	for (uint64_t i = 0; i < table.count && bytes_take(&body, &entry, sizeof(entry)); i++) {
		const char *name = take_text(&body);
		if (!name || strlen(name) > LONGEST_JIT_NAME ||
		    entry.address - table.start > UINT32_MAX)
			return;
		if (!g_str_equal(name, SAME_FILE) && g_strcmp0(name, last_name)) {
			last_name = name;
			g_clear_pointer(&file, g_ref_string_release);
			file = *name ? intern_file(name) : NULL;
		}
		struct jit_line line = { .offset = (uint32_t)(entry.address - table.start),
					 .line = entry.line,
					 .file = file ? g_ref_string_acquire(file) : NULL };
		g_array_append_val(lines, line);
	}
	reading->lines = g_steal_pointer(&lines);
	reading->lines_address = table.start;
}

static uint64_t read_file_header(struct code_reading *reading, struct bytes bytes)
{
	struct file_header header;
	if (!bytes_take(&bytes, &header, sizeof(header)))
		return 0;
	if (header.magic != JITDUMP_MAGIC || header.size < sizeof(header)) {
		reading->problem = "it does not begin as a jitdump file does";
		return 0;
	}
	reading->has_header = true;
	reading->has_foreign_clock = header.flags & STAMPS_ARE_CYCLES;
	reading->has_shifted_lines = header.padding == SHIFTING_WRITER;
	return header.size;
}

uint64_t jitdump_read(struct code_reading *reading, const uint8_t *bytes, size_t size)
{
	if (!reading->has_header)
		return read_file_header(reading, (struct bytes){ bytes, size });
	uint64_t done = 0;
	while (done < size) {
		struct bytes rest = { bytes + done, size - done };
		struct record_header header;
		/* Runtimes that write through a mapping leave zeros behind their last record. */
		if (!bytes_take(&rest, &header, sizeof(header)) || !header.size)
			break;
		if (header.size < sizeof(header)) {
			reading->problem = "a record is shorter than its own header";
			break;
		}
		size_t body_size = header.size - sizeof(header);
		/* Of a record that is longer than the window, only the start is read. */
		if (body_size > rest.left && (done || size < CODE_READING_WINDOW))
			break;
		struct bytes body = { rest.at, MIN(body_size, rest.left) };
		uint64_t time = code_reading_time(reading, header.time);
		if (header.kind == CODE_LOAD)
			read_load(reading, body, time);
		else if (header.kind == CODE_MOVE)
			read_move(reading, body, time);
		else if (header.kind == CODE_LINES)
			read_lines(reading, body);
		done += header.size;
	}
	return done;
}
