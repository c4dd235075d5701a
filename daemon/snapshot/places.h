/* The distinct frames of a snapshot, named on another thread while more stacks are read. */
#pragma once

#include "stacks/runtimes/jit/store.h"
#include "stacks/symbols/namer.h"

struct place {
	struct frame frame;
	/* False for a name that was made up from the file's name and an offset. */
	bool has_real_name;
	/* Where a runtime has named it: how far into its method it lies. */
	bool is_managed;
	uint32_t method_offset;
	/* Inlined functions, innermost first, then the one that holds them. None until named. */
	uint32_t line_count;
	struct stream_line *lines;
	/* For each line, its function with what tells it from its namesakes. NULL until all
	 * have been named. */
	const char **names;
};

struct places;

/* @jit must outlive it. */
struct places *places_new(const struct naming_options *options, const struct jit_store *jit);
/* Call it before the frames' images go. */
void places_free(struct places *places);

/* Lives as long as @places. */
const struct place *places_add(struct places *places, const struct frame *frame);

/* Names all that was added, waiting up to @timeout_us, and adds what went wrong to @notes.
 * With 0 it only sets the naming going. False where names are still to come. */
bool places_name(struct places *places, int64_t timeout_us, GPtrArray *notes);
