/* The name, script and lines of a function, from its SharedFunctionInfo. */
#pragma once

#include "stacks/runtimes/v8/heap.h"
#include "stacks/runtimes/v8/name_cache.h"

struct v8_named_function;

/* It lives in @cache. NULL unless all that names it can be read. */
const struct v8_named_function *v8_function_find(struct v8_heap *heap, struct v8_name_cache *cache,
						 uint64_t shared);

/* It has no line unless @character lies in the function. */
struct source_line v8_function_line(const struct v8_named_function *function, int32_t character);
