/* A frame's name, as the naming gives it and as the stream carries it. */
#pragma once

#include <stdint.h>

/* In a signature, leads the hash or serial number at its end. */
#define SERIAL_MARK " #"

/* As the schema's NameSource. From NAME_FROM_SYMBOL_TABLE on, a name is a real one. */
enum name_source {
	NAME_MADE_UP,
	NAME_FROM_UNWIND_ENTRY,
	NAME_FROM_SYMBOL_TABLE,
	NAME_FROM_DEBUG_INFO,
	NAME_FROM_RUNTIME,
};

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
};
