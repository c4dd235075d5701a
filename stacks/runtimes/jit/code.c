/* The life of a piece of compiled code, and its table of lines. */
#include "stacks/runtimes/jit/code.h"

#include <string.h>

#define LARGEST_CODE (1u << 30)

struct jit_code *jit_code_new(uint64_t start, uint64_t size, uint64_t time)
{
	if (!size || size > LARGEST_CODE || start + size < start)
		return NULL;
	struct jit_code *code = g_new(struct jit_code, 1);
	*code = (struct jit_code){ .start = start, .size = (uint32_t)size, .time = time };
	return code;
}

void jit_code_free(struct jit_code *code)
{
	g_free(code->name);
	g_free(code->signature);
	g_free(code->file);
	g_clear_pointer(&code->lines, g_array_unref);
	g_clear_pointer(&code->call_sites, g_array_unref);
	g_free(code->bytes);
	g_free(code->rules);
	g_free(code->print);
	g_free(code);
}

void jit_code_set_name(struct jit_code *code, const char *name, size_t size)
{
	size = strnlen(name, MIN(size, LONGEST_JIT_NAME));
	if (!size)
		return;
	g_free(code->name);
	g_clear_pointer(&code->signature, g_free);
	code->name = g_strndup(name, size);
	code->name_hash = g_str_hash(code->name);
	code->is_tidied = false;
}

void jit_code_copy_name(struct jit_code *code, const struct jit_code *original)
{
	jit_code_set_name(code, original->name ?: "", SIZE_MAX);
	code->signature = g_strdup(original->signature);
	code->file = g_strdup(original->file);
	code->line = original->line;
	code->is_tidied = original->is_tidied;
	code->is_stale = original->is_stale;
	code->is_local_to_file = original->is_local_to_file;
	code->is_interpreter = original->is_interpreter;
}

static void line_clear(void *data)
{
	struct jit_line *line = data;
	g_clear_pointer(&line->file, g_ref_string_release);
	g_clear_pointer(&line->function, g_ref_string_release);
}

GArray *jit_lines_new(void)
{
	GArray *lines = g_array_new(FALSE, FALSE, sizeof(struct jit_line));
	g_array_set_clear_func(lines, line_clear);
	return lines;
}

static int compare_offsets(const void *left, const void *right)
{
	const struct jit_line *a = left, *b = right;
	return (a->offset > b->offset) - (a->offset < b->offset);
}

void jit_code_set_lines(struct jit_code *code, GArray *lines)
{
	g_clear_pointer(&code->lines, g_array_unref);
	g_array_sort(lines, compare_offsets);
	code->lines = lines;
}

/* A prologue that has no line of its own counts towards the first. */
static const struct jit_line *find_line(const GArray *lines, uint64_t offset)
{
	const struct jit_line *line = &g_array_index(lines, struct jit_line, 0);
	for (guint count = lines->len; count > 1; count -= count / 2)
		if (line[count / 2].offset <= offset)
			line += count / 2;
	return line;
}

size_t jit_code_sources(const struct jit_code *code, uint64_t address,
			struct source_line sources[DEEPEST_JIT_INLINING])
{
	struct jit_line line = code->lines && code->lines->len
				       ? *find_line(code->lines, address - code->start)
				       : (struct jit_line){ 0 };
	size_t count = 0;
	for (; line.caller;
	     line = g_array_index(code->call_sites, struct jit_line, line.caller - 1))
		if (line.function && count < DEEPEST_JIT_INLINING - 1)
			sources[count++] =
				(struct source_line){ line.function, line.file, .line = line.line };
	sources[count++] = (struct source_line){
		.function = code->name ?: UNNAMED_JIT_CODE,
		.file = line.file ?: code->file,
		.line = line.line,
		.start_line = code->line,
		.signature = code->signature,
		.local_file = code->is_local_to_file ? code->file : NULL,
	};
	return count;
}

static size_t lines_weight(const GArray *lines)
{
	return lines ? lines->len * sizeof(struct jit_line) : 0;
}

size_t jit_code_weight(const struct jit_code *code)
{
	return sizeof(*code) + (code->name ? strlen(code->name) : 0) +
	       (code->signature ? strlen(code->signature) : 0) + (code->bytes ? code->size : 0) +
	       lines_weight(code->lines) + lines_weight(code->call_sites);
}
