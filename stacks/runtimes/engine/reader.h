/* The interface of an engine's reader. It follows only what it can check, since all that it reads
 * is untrusted and may change under it. */
#pragma once

#include "base/names.h"
#include "stacks/runtimes/engine/walk.h"
#include "stacks/runtimes/managed/reader.h"
#include "stacks/target/memory.h"

/* An engine's file in one process. */
struct engine_target {
	struct runtime_file *file;
	/* Turns an address of the file into one of the process. */
	uint64_t load_offset;
	/* Keeps what it has read for a moment, so small reads are cheap. */
	struct target_memory *memory;
	/* For the next function; may be NULL. */
	uint32_t *generation;
	/* The same memory, of which nothing is kept. */
	struct target_memory *fresh_memory;
};

/* Drops what the memory has kept. Call it before the last look at an identity. */
static inline void engine_target_refresh(const struct engine_target *target)
{
	if (target->generation)
		++*target->generation;
}

enum layout_search {
	LAYOUT_FOUND,
	/* The engine is still starting, or has gone. */
	LAYOUT_NOT_YET,
	LAYOUT_UNKNOWN,
};

#define MOST_INLINED 64

/* The times of samples, without the end. */
struct site_span {
	uint64_t start, end;
};

/* What a frame stands for. */
struct engine_site {
	/* Inlined functions, innermost first, then the one that holds them. The texts are UTF-8,
	 * and good until the next call. */
	struct source_line lines[MOST_INLINED];
	uint32_t count;
	/* NAME_FROM_RUNTIME at first. A marker for frames that are missing has NAME_MADE_UP. */
	enum name_source source;
	struct site_facts facts;
	/* With an end, the frame may stand for something else outside of this. All such sites of a
	 * process share it: while its start stays, a later end holds for the earlier sites too. */
	struct site_span span;
};

struct stepped_frame;

struct engine_reader {
	/* Fills in @instance's version and layout. With LAYOUT_UNKNOWN, @problem continues "profd
	 * cannot read FILE, since". */
	enum layout_search (*find_layout)(const struct engine_target *target,
					  struct engine_instance *instance, const char **problem);
	/* From the header that BPF compiles too. */
	enum engine_step (*step)(struct engine_walk *walk, struct engine_source *source);

	/* What naming keeps for one process, in bounded memory. The arguments outlive it. */
	void *(*names_new)(const struct engine_target *target,
			   const struct engine_instance *instance);
	void (*names_free)(void *names);
	/* False unless the objects still have @frame's identity once all has been read. Each site
	 * is asked for about once. The frame was on a stack at @time (UINT64_MAX: it is now), and
	 * the target's memory has kept nothing from before then. @site starts empty. */
	bool (*name)(void *names, const struct engine_frame *frame, uint64_t time,
		     struct engine_site *site);
	/* May be NULL. After a late run, makes those frames unnameable whose code may have come
	 * since the sample's @time. Where nothing proves the callers of one, it gives the number
	 * of frames up to that one; else 0. */
	uint32_t (*review)(void *names, uint64_t time, struct stepped_frame *frames,
			   uint32_t count);
};
