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
	/* All but the line, which only an engine's site has here. */
	struct source_line name;
	enum name_source source;
	/* For a site: what is inlined there, innermost first. */
	const struct source_line *inlined;
	uint32_t inlined_count;
	struct site_facts facts;
	uint32_t span_count;
	struct line_span spans[];
};

/* NULL where @code has no readable name. @lines are the first @lines_size bytes of its table. */
struct managed_function *managed_function_new(const struct managed_reader *reader, uint16_t version,
					      const struct managed_code *code, const uint8_t *lines,
					      size_t lines_size, uint64_t seed);

/* One place in an engine's code. The last of the @count @lines holds the others. */
struct managed_function *managed_site_new(const struct managed_reader *reader,
					  const struct source_line *lines, uint32_t count,
					  enum name_source source, struct site_facts facts,
					  uint64_t seed);

/* One that stands for no code, such as "[garbage collection]". */
struct managed_function *managed_marker_new(const struct managed_reader *reader, const char *name,
					    enum name_source source);

/* The frame borrows @function. */
struct frame managed_function_frame(struct managed_function *function, int32_t position);

static inline struct frame managed_site_frame(struct managed_function *site)
{
	return (struct frame){ .kind = FRAME_INTERPRETED,
			       .offset = identity_mix(site->key, site->name.line),
			       .function = site,
			       .line = site->name.line };
}
