/* Turns a linker's name for a function into the one that its author would recognise. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* No name is longer, in bytes. */
#define MAX_NAME_LENGTH 4096

/* Ends @name, which has that length, with "...". */
void mark_as_cut(char *name);

/* Belongs to the thread that made it, which needs 8 MiB of stack and receives SIGVTALRM. */
typedef struct demangler demangler;

struct demangler *demangler_new(void);
void demangler_free(struct demangler *demangler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(demangler, demangler_free)

/* Demangles C++ and Rust, and drops parameter lists, hashes, symbol versions and the suffixes of
 * a compiler's clones. Any other name stays as it is. The result lives until the next call. */
const char *demangle(struct demangler *demangler, const char *symbol);

bool is_mangled(const char *symbol);
