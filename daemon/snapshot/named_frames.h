/* The distinct frames of a snapshot, named on another thread while more stacks are read. */
#pragma once

#include "stacks/stack_context.h"
#include "stacks/symbols/namer.h"

struct named_frame {
	/* Its function, if it is interpreted, may have been freed. */
	struct frame frame;
	/* The runtime that interprets it, or whose own code it is; else NULL. */
	const char *runtime;
	/* False for a name that was made up from the file's name and an offset. */
	bool has_real_name;
	/* Where a runtime has named it: how far into its method it lies. */
	bool is_managed;
	uint32_t method_offset;
	/* Inlined functions, innermost first, then the one that holds them. None until named. */
	uint32_t line_count;
	struct source_line *lines;
	/* For each line, its function with what tells it from its namesakes. NULL until all
	 * have been named. */
	const char **names;
};

struct named_frames;

/* @context must outlive it. */
struct named_frames *named_frames_new(const struct naming_options *options,
				      const struct stack_context *context);
/* Call it before the frames' images go. */
void named_frames_free(struct named_frames *frames);

/* Lives as long as @frames, as must @runtime. */
const struct named_frame *named_frames_add(struct named_frames *frames, const struct frame *frame,
					   const char *runtime);

/* Names all that was added, waiting up to @timeout_us.
 * With 0 it only sets the naming going. False where names are still to come. */
bool named_frames_name(struct named_frames *frames, int64_t timeout_us);
