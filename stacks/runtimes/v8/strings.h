/* V8's strings, which may be concatenated, sliced, forwarded or outside the heap. */
#pragma once

#include "stacks/runtimes/v8/heap.h"

/* In UTF-16 units; negative for all that is no string. */
int32_t v8_string_length(struct v8_heap *heap, uint64_t string);

/* As UTF-8, to be freed. A long one is cut, and ends in "...". NULL where it cannot be read. */
char *v8_string_text(struct v8_heap *heap, uint64_t string);

/* Equal texts have the same one in any run. */
bool v8_string_hash(struct v8_heap *heap, uint64_t string, uint32_t *hash);

#define V8_MOST_LINES (1u << 20)

/* Appends the index, as a uint32_t, at which each of the first V8_MOST_LINES lines starts. */
bool v8_string_find_lines(struct v8_heap *heap, uint64_t string, GArray *starts);
