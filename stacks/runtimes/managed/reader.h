/* The interface of a runtime whose own frames are read from outside. */
#pragma once

#include <glib.h>

#include "stacks/runtimes/managed/frames.h"
#include "stacks/target/image/image.h"

/* A file that holds a runtime. */
struct runtime_file {
	const struct managed_reader *reader;
	/* As the runtime table has it. */
	const char *name;
	struct image *image;
	/* With the file's own addresses. */
	struct runtime_instance instance;
	/* Why its frames cannot be read; or NULL. */
	const char *problem;
	/* The function that runs the managed frames; empty where it is not known. */
	struct range loop;
	/* Of struct range: the parts that the compiler has moved out of that. NULL until needed. */
	GArray *loop_parts;
	/* The function that calls the code which it compiles, where that is not the loop. */
	struct range code_entry;
	/* A function that only starts a garbage collection; empty where none is known. */
	struct range collector_entry;
	/* Of struct range: the code that every collection runs under. NULL until needed. */
	GArray *collector;
	/* The function that was last seen to have started a fiber, and its file; or NULL. */
	struct range fiber_root;
	struct image *fiber_image;
	bool has_noted_problem;
	/* For an engine: code in the file that has no CFI, and that its reader steps through. */
	struct range stepped_code;
	/* The reader's own, or NULL. It is freed with g_free(). */
	void *data;
};

/* What is known of an engine's frame, besides its names. */
struct site_facts {
	bool is_compiled;
	/* It is the engine's own code, such as an adapter, and no function of the program. */
	bool is_stub;
	/* The engine's tables do not cover this instruction, so the inlined functions are those of
	 * one near it. The function that holds them is certain. */
	bool is_guess;
};

/* The positions from the end of the span before up to @end are on @line, or on none if that is 0.
 */
struct line_span {
	uint32_t end, line;
};

static inline void line_spans_add(GArray *spans, uint64_t end, int64_t line)
{
	struct line_span span = { (uint32_t)MIN(end, INT32_MAX),
				  line > 0 && line <= INT32_MAX ? line : 0 };
	struct line_span *last =
		spans->len ? &g_array_index(spans, struct line_span, spans->len - 1) : NULL;
	if (last && last->line == span.line)
		last->end = span.end;
	else
		g_array_append_val(spans, span);
}

/* Appends the spans of an untrusted line table, or of as much of its start as was read. */
typedef void line_decoder(uint16_t version, const uint8_t *bytes, size_t size, bool is_whole,
			  int32_t first_line, GArray *spans);

struct cursor;
struct proposal;

/* A walk stands in code that has no file. */
struct own_code_question {
	struct runtime_file *file;
	struct process *process;
	struct rule_store *rules;
	struct target_memory *memory;
	const struct cursor *cursor;
};

/* False unless the runtime seems to have made that code. */
typedef bool own_code_proposer(const struct own_code_question *question, struct proposal *proposal);

struct managed_reader {
	enum runtime_kind kind;
	/* For people; and what stands for its frames' file of code in a stream. */
	const char *title, *mapping_path;
	/* Part of the path of a library that switches between chains of frames; or NULL. */
	const char *fiber_library;
	/* Whether the readable @image holds the runtime. If so, it fills in the instance's anchor,
	 * kind, version and layout, or else the problem; and the functions. */
	bool (*detect)(struct image *image, struct runtime_file *file);
	/* An instance's version for people, with the title. To be freed. */
	char *(*spell_version)(uint16_t version);

	/* For an engine, whose frames lie on the native stack. It has none of the rest. */
	const struct engine_reader *engine;

	/* From the header that BPF compiles too. */
	void (*begin)(struct managed_walk *walk, struct managed_source *source);
	enum managed_step (*step)(struct managed_walk *walk, struct managed_source *source);
	bool (*read_code)(struct managed_walk *walk, struct managed_source *source,
			  uint64_t address);

	line_decoder *decode_lines;

	/* For one that compiles code whose functions its frames name already; else NULL. */
	own_code_proposer *propose_rule;
	const char *own_code_name;
};
