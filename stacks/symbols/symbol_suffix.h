/* What compilers and linkers append to a function's symbol. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The length of @symbol without its version and the suffixes of clones and renamed statics. */
size_t symbol_stem_length(const char *symbol);

/* Whether @symbol is a part or a specialised copy of a function, such as f.cold or f.isra.0. */
bool symbol_is_clone(const char *symbol);
