/* How a JavaScript function is shown, whether its name comes from the heap or from a perf map. All
 * results are to be freed. */
#pragma once

#include <stdint.h>

/* A file: URL becomes a path. */
char *v8_spell_file(const char *script);

/* An empty @name becomes "(anonymous FILE:LINE)", or all of those would count as one function. */
char *v8_spell_function(const char *name, const char *file, uint32_t line);

/* Methods have no class in their names, so only lines and columns tell them apart. */
char *v8_spell_signature(const char *function, uint32_t line, uint32_t column);

/* "map", whose code V8 calls "ArrayMap", becomes "Array.map". Either may be empty. */
char *v8_spell_builtin(const char *name, const char *builtin);
