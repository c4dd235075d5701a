/* A function of a runtime, with all that names it, free of the process that ran it. */
#pragma once

#include "base/names.h"
#include "stacks/frame.h"
#include "stacks/runtimes/managed/reader.h"

/* Immutable, and shared as a GRcBox that needs no clearing. */
struct managed_function {
	const struct managed_reader *reader;
	/* A hash of its names. It says nothing of the target. */
	uint64_t key;
	/* All but the line. */
	struct source_line name;
	enum name_source source;
	uint32_t span_count;
	struct line_span spans[];
};

/* NULL where @code has no readable name. @lines are the first @lines_size bytes of its table. */
struct managed_function *managed_function_new(const struct managed_reader *reader, uint16_t version,
					      const struct managed_code *code, const uint8_t *lines,
					      size_t lines_size, uint64_t seed);

/* One that stands for no code, such as "[garbage collection]". */
struct managed_function *managed_marker_new(const struct managed_reader *reader, const char *name,
					    enum name_source source);

/* The frame borrows @function. */
struct frame managed_function_frame(struct managed_function *function, int32_t position);
