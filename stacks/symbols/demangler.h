/* Turns a linker's name for a function into the one that its author would recognise. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "base/names.h"

/* No name is longer, in bytes. */
#define MAX_NAME_LENGTH 4096

/* Ends @name, which has that length, with "...". */
void mark_as_cut(char *name);

/* Belongs to the thread that made it, which needs 8 MiB of stack and receives SIGVTALRM. */
typedef struct demangler demangler;

struct demangler *demangler_new(void);
void demangler_free(struct demangler *demangler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(demangler, demangler_free)

/* Demangles C++, Rust, D and OCaml, and drops parameter lists, hashes, symbol versions and the
 * suffixes of clones. Any other name stays as it is. The result lives until the next call. */
const char *demangle(struct demangler *demangler, const char *symbol);

struct demangled {
	/* As the schema's Names has them. They live until the next call. */
	const char *name, *signature;
};

/* The same, with what tells the function from others of its name. */
struct demangled demangle_function(struct demangler *demangler, const char *symbol, bool is_ada);

/* Of a signature that is too long, keeps both ends and a hash of the whole. */
void signature_abridge(GString *signature);

/* By the schemes of C++, Rust or D. */
bool is_mangled(const char *symbol);
bool is_rust_symbol(const char *symbol);
