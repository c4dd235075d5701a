/* Where names are kept for as long as the namer lives, and the form in which they are handed on. */
#pragma once

#include <string.h>

#include "base/names.h"
#include "stacks/symbols/demangler.h"

#define MAX_INLINE_DEPTH 128
/* Stands for those between the innermost ones and the function that holds them all. */
#define INLINED_CALLS_LEFT_OUT "[inlined calls left out]"

/* One thread adds to it. What was added never moves, so other threads may read that. */
struct name_pool {
	GStringChunk *texts;
	struct demangler *demangler;
};

struct frame_name {
	enum name_source source;
	/* As struct name_answer has them. The texts lie in the pool. */
	size_t count;
	struct source_line lines[MAX_INLINE_DEPTH];
};

static inline void frame_name_set_line(struct frame_name *name, enum name_source source,
				       struct source_line line)
{
	name->source = source;
	name->count = 1;
	name->lines[0] = line;
}

static inline void frame_name_set(struct frame_name *name, enum name_source source,
				  const char *function)
{
	frame_name_set_line(name, source, (struct source_line){ .function = function });
}

/* NULL for NULL. Text that is too long is cut, and ends with "...". */
static inline const char *name_pool_keep(struct name_pool *pool, const char *text)
{
	if (!text)
		return NULL;
	g_autofree char *copy = g_strndup(text, strnlen(text, MAX_NAME_LENGTH));
	if (text[strlen(copy)])
		mark_as_cut(copy);
	return g_string_chunk_insert_const(pool->texts, copy);
}

static inline const char *name_pool_keep_demangled(struct name_pool *pool, const char *symbol)
{
	return g_string_chunk_insert_const(pool->texts, demangle(pool->demangler, symbol));
}

/* @serial is 0 for a function that needs none, and is left out where @signature has its own. */
static inline const char *name_pool_keep_signature(struct name_pool *pool, const char *signature,
						   uint32_t serial)
{
	g_autoptr(GString) text = g_string_new(signature);
	if (serial && !strstr(signature, SERIAL_MARK))
		g_string_append_printf(text, SERIAL_MARK "%u", serial);
	signature_abridge(text);
	return g_string_chunk_insert_const(pool->texts, text->str);
}

/* Fills the function and the signature. */
static inline struct source_line name_pool_keep_function(struct name_pool *pool, const char *symbol,
							 bool is_ada)
{
	struct demangled text = demangle_function(pool->demangler, symbol, is_ada);
	return (struct source_line){ .function =
					     g_string_chunk_insert_const(pool->texts, text.name),
				     .signature =
					     name_pool_keep_signature(pool, text.signature, 0) };
}
