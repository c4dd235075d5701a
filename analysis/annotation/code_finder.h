/* How an annotation gets what a stream does not hold: instructions and source text. The program
 * provides it, since this library opens no file that a recording names. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "base/names.h"

/* What a recording claims about some code. None of it is to be trusted. */
struct code_origin {
	/* Of its mapping. The build id is in hexadecimal, or empty. */
	const char *path, *build_id;
	uint64_t file_size, file_time;
	bool is_native;
	/* A process that ran it, and may still be there. */
	uint32_t pid;
	uint64_t process_start_time;
	/* Nanoseconds since 1970, or 0: when that process began, and when the recording ended. */
	uint64_t start_unix_time, end_unix_time;
};

struct found_instruction {
	uint64_t address;
	const char *text;
	/* Innermost first: all but the last were inlined. At least one. */
	const struct source_line *lines;
	uint16_t line_count;
	uint8_t size;
	bool is_jump_target, jumps_back, is_call;
};

/* One function of a binary, or one part of it. */
struct found_code {
	uint64_t start, end;
	/* Of struct found_instruction, without gaps. */
	GArray *instructions;
};

enum source_state {
	SOURCE_MISSING,
	/* Nothing says that it differs from what ran. */
	SOURCE_FOUND,
	SOURCE_CHANGED,
};

struct found_source {
	enum source_state state;
	/* Why it is missing, or how it is known to have changed; and the cure. A constant. */
	const char *problem;
	/* Where it was read. */
	char *path;
	/* Any bytes but line ends. Empty where it is missing. */
	GPtrArray *lines;
};

/* Belongs to the thread that first asks it. What it gives lives as long as it does. */
typedef struct code_finder {
	/* The code around @address, in the very build that ran. Where there is none, @problem gets
	 * cause and cure. */
	const struct found_code *(*find_code)(struct code_finder *finder,
					      const struct code_origin *origin, uint64_t address,
					      const char **problem);
	/* Never NULL. */
	const struct found_source *(*find_source)(struct code_finder *finder,
						  const struct code_origin *origin,
						  const char *path);
	void (*free)(struct code_finder *finder);
} code_finder;

static inline void code_finder_free(struct code_finder *finder)
{
	finder->free(finder);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(code_finder, code_finder_free)
