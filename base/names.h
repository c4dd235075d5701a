/* A frame's name, as the naming gives it and as the stream carries it. */
#pragma once

#include <stdint.h>

/* In a signature, leads the hash or serial number at its end. */
#define SERIAL_MARK " #"

/* Of the frames that mark a runtime's own work. */
#define GARBAGE_COLLECTION_NAME "[garbage collection]"
#define COMPILATION_NAME "[compilation]"
#define VM_OPERATION_NAME "[VM operation]"

/* As the schema's NameSource. From NAME_FROM_SYMBOL_TABLE on, a name is a real one. */
enum name_source {
	NAME_MADE_UP,
	NAME_FROM_UNWIND_ENTRY,
	NAME_FROM_SYMBOL_TABLE,
	NAME_FROM_DEBUG_INFO,
	NAME_FROM_RUNTIME,
};

/* As the schema's Trait, of which a line has any sum. */
enum { TRAIT_BYTECODE = 1, TRAIT_COMPILED = 2, TRAIT_STUB = 4, TRAIT_GUESS = 8 };

struct source_line {
	const char *function;
	/* NULL and 0 where unknown. */
	const char *file;
	uint32_t line;
	/* The line at which the function is declared, or 0. */
	uint32_t start_line;
	/* What tells it from others of its name, as the schema's Names explains; or NULL and 0. */
	const char *signature, *local_file;
	uint32_t folded_count, maybe_folded_count;
	uint32_t traits;
};
