/* One piece of code that a runtime has compiled, and what the runtime says about it. */
#pragma once

#include <glib.h>

#include "base/names.h"
#include "stacks/frame.h"
#include "stacks/unwind/prologue.h"

#define UNNAMED_JIT_CODE "[anonymous code]"
/* Follows a name from a list that is too old to be trusted. */
#define STALE_NAME_MARK " (stale map)"
/* Longer names are cut. */
#define LONGEST_JIT_NAME 4096
#define DEEPEST_JIT_INLINING 128

/* Holds from its offset to the next one's. */
struct jit_line {
	uint32_t offset, line;
	/* GRefStrings, or NULL for the code's own. */
	char *file, *function;
	/* In an inlined function, its number among the code's call sites, from 1; else 0. */
	uint32_t caller;
};

typedef struct jit_code {
	uint64_t start;
	uint32_t size;
	/* When it was compiled; or, where that is unknown, a time before that. */
	uint64_t time;
	/* In the second case, a time after that; else 0. */
	uint64_t latest_time;
	/* NULL while unknown. */
	char *name;
	/* What tells it from others of that name, as the stream's schema explains; or NULL. */
	char *signature;
	/* Where its source begins; NULL and 0 where unknown. */
	char *file;
	uint32_t line;
	/* Of struct jit_line; or NULL. Lines are in order, and a call site follows its caller. */
	GArray *lines, *call_sites;
	/* An agent's handle for its method, or 0. */
	uint64_t method;
	/* The number of its method in the source's metadata, which instances share; or 0. */
	uint32_t token;

	/* Its instructions, and the rules that they give; each NULL until it is needed. */
	uint8_t *bytes;
	struct function_rules *rules;
	/* Unless NULL, the instructions that it had when it was listed. */
	struct code_print *print;
	/* Until then, its instructions are taken to be unchanged. */
	uint64_t check_time;
	/* If it can be freed: when a frame first lay in it, and last took its name at once. */
	uint64_t first_use, last_use;
	/* Unless it is RULE_NONE, this holds throughout. */
	struct rule fixed_rule;

	/* What frames call it. 0 until one does. */
	uint32_t id;
	/* The number of its process, once it has an id. */
	uint32_t process;
	/* Where it lies in a file: what is added to an address to get a frame's offset. */
	uint64_t bias;
	/* Two pieces that frames have found at one address never share a layer. */
	uint32_t layer;
	/* The address space's stamp when it came. */
	uint64_t stamp;
	/* A walker in the kernel has some of its rules. */
	bool is_uploaded;
	/* Of the name as it was given, by which a repeated record is known. */
	uint32_t name_hash;
	/* Which writing of a perf map listed it last; 0 if none did. */
	uint32_t edition;
	bool is_tidied;
	/* That map was old when profd read it. */
	bool is_stale;
	/* Functions of its name in other source files are others. */
	bool is_local_to_file;
	/* It runs the program's functions, and so its name is none of theirs. */
	bool is_interpreter;
	/* It has ended other code in its map. */
	bool is_successor;
	/* Other instructions have been seen in its place. */
	bool is_overwritten;
	/* Its runtime may free it, and says so late; or has, and this only marks empty room. */
	bool can_be_freed, is_freed;
	/* It stands for unnamed code, and was made before any rundown of .NET's had come. */
	bool is_before_rundown;
	/* Unless 0, it stands for whatever lay at a frame's address at this time. */
	uint64_t sample_time;
} jit_code;

/* NULL for a range that is empty, wraps, or is too large to be code. */
struct jit_code *jit_code_new(uint64_t start, uint64_t size, uint64_t time);
void jit_code_free(struct jit_code *code);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(jit_code, jit_code_free)

/* Copies at most @size bytes of @name. An empty one changes nothing. */
void jit_code_set_name(struct jit_code *code, const char *name, size_t size);

/* Gives @code the name of @original, and all that goes with it. */
void jit_code_copy_name(struct jit_code *code, const struct jit_code *original);

/* An empty array of struct jit_line. */
GArray *jit_lines_new(void);
/* Takes @lines over, in any order. */
void jit_code_set_lines(struct jit_code *code, GArray *lines);

/* The source of the instruction at @address: the inlined functions, innermost first, then the
 * code's own. Returns how many; a file is NULL and a line 0 where unknown. The texts are the
 * code's. */
size_t jit_code_sources(const struct jit_code *code, uint64_t address,
			struct source_line sources[DEEPEST_JIT_INLINING]);

/* About the memory that it takes. */
size_t jit_code_weight(const struct jit_code *code);

static inline uint64_t jit_code_end(const struct jit_code *code)
{
	return code->start + code->size;
}
